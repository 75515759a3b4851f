# Turns the generated JSON Schemas into option types, so that no key is described twice.
# The types catch a wrong name or kind of value. Every other rule is the loader's.
{ lib }:
let
  inherit (lib) types;

  anyJson =
    types.nullOr (
      types.oneOf [
        types.bool
        types.number
        types.str
        (types.listOf anyJson)
        (types.attrsOf anyJson)
      ]
    )
    // {
      description = "JSON value";
    };

  typeOf =
    schema:
    if schema ? enum then
      types.enum schema.enum
    else if schema ? properties then
      types.submodule { options = optionsOf schema; }
    else if schema ? type then
      types.oneOf (map (name: (typesByName schema).${name}) (lib.toList schema.type))
    else
      anyJson;

  typesByName = schema: {
    array = types.listOf (typeOf (schema.items or { }));
    boolean = types.bool;
    integer = types.int;
    inherit (types) number;
    object = types.attrsOf (typeOf (valuesOf schema));
    string = types.str;
  };

  valuesOf =
    schema:
    if lib.isAttrs (schema.additionalProperties or null) then schema.additionalProperties else { };

  # Null leaves a key out of the file, so the defaults stay the daemon's.
  optionsOf =
    schema:
    lib.mapAttrs (
      name: key:
      lib.mkOption (
        {
          type = types.nullOr (typeOf key);
          default = null;
          description = key.description or "The `${name}` key.";
        }
        // lib.optionalAttrs (key ? default) {
          defaultText = lib.literalMD "`${builtins.toJSON key.default}`, applied by the daemon";
        }
      )
    ) schema.properties;

  # Only the keys that were set. A null inside free-form JSON is a value, and stays.
  written =
    schema: value:
    if schema ? properties then
      lib.mapAttrs (name: written schema.properties.${name}) (
        lib.filterAttrs (name: inner: schema.properties ? ${name} && inner != null) value
      )
    else if lib.isList value then
      map (written (schema.items or { })) value
    else if lib.isAttrs value then
      lib.mapAttrs (_: written (valuesOf schema)) value
    else
      value;

  # Each secret that a written value names. A secret is a `…_env` key with a `…_file` twin.
  secretsIn =
    path: schema: value:
    let
      keys = schema.properties or { };
      inKey =
        name: inner:
        let
          match = lib.match "(.*)_(env|file)" name;
          stem = lib.head match;
        in
        if match != null && keys ? "${stem}_env" && keys ? "${stem}_file" then
          lib.singleton {
            option = "${path}.${name}";
            form = lib.last match;
            value = inner;
          }
        else
          secretsIn "${path}.${name}" (keys.${name} or (valuesOf schema)) inner;
    in
    if lib.isList value then
      lib.concatMap (secretsIn "${path}.*" (schema.items or { })) value
    else if lib.isAttrs value then
      lib.concatLists (lib.mapAttrsToList inKey value)
    else
      [ ];
in
lib.genAttrs [ "vornik" "project" "swarm" "workflow" ] (
  kind:
  let
    schema = lib.importJSON (../schema + "/${kind}.schema.json");
  in
  {
    options = optionsOf schema;
    written = written schema;
    secretsIn = path: value: secretsIn path schema (written schema value);
    defaultOf = path: (lib.foldl (outer: name: outer.properties.${name}) schema path).default;
  }
)
