# One row for each command in images/tools.json. bash runs `run` in an empty folder with no
# network, and the output must contain `prints`.
awk: { run: "awk 'BEGIN { print 6 * 7 }'", prints: "42" }
bash: { run: "bash -c 'echo $((6 * 7))'", prints: "42" }
cat: { run: "printf 4 >a; printf 2 >b; cat a b", prints: "42" }
cp: { run: "echo 42 >a; cp a b; echo $(<b)", prints: "42" }
curl: { run: "echo fetched >a; curl -sS file://$PWD/a", prints: fetched }
cut: { run: "cut -c1,3 <<<4x2", prints: "42" }
date: { run: "date -u -d @0 +%F", prints: "1970-01-01" }
diff: { run: "echo old >a; echo new >b; diff a b", prints: "> new" }
ffmpeg: { run: "ffmpeg -loglevel error -f lavfi -i sine=duration=0.1 -c:a libopus a.ogg && head -c4 a.ogg", prints: OggS }
ffprobe: { run: "ffprobe -loglevel error -f lavfi -i sine=duration=0.1 -show_entries stream=sample_rate", prints: sample_rate=44100 }
find: { run: ">needle; find . -type f", prints: ./needle }
git: { run: "git init -q . && git hash-object -w --stdin", prints: e69de29bb2d1d6434b8b29ae775ad8c2e48c5391 }
grep: { run: "grep -o 'ne*dle' <<<'hay needle hay'", prints: needle }
gzip: { run: "gzip <<<packed | gzip -d", prints: packed }
head: { run: 'echo "[$(head -c2 <<<421)]"', prints: "[42]" }
jq: { run: "jq add <<<'[40, 2]'", prints: "42" }
ls: { run: ">needle; ls", prints: needle }
mkdir: { run: "mkdir -p a/b && echo a/*", prints: a/b }
mv: { run: ">a; mv a needle; echo *", prints: needle }
pandoc: { run: "pandoc -t html <<<'*word*'", prints: <em>word</em> }
pdfimages:
  run: |
    pdfimages -list - <<<'%PDF-1.4
    1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
    2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
    3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 90 40]/Contents 4 0 R>> endobj
    4 0 obj <</Length 37>> stream
    BI /W 1 /H 1 /CS /G /BPC 8 ID x EI
    endstream endobj
    trailer <</Root 1 0 R>>'
  prints: "[inline]"
pdfinfo:
  run: |
    pdfinfo - <<<'%PDF-1.4
    1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
    2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
    3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 90 40]>> endobj
    trailer <</Root 1 0 R>>'
  prints: 90 x 40 pts
pdftoppm:
  run: |
    pdftoppm -png - page <<<'%PDF-1.4
    1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
    2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
    3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 90 40]>> endobj
    trailer <</Root 1 0 R>>' && echo *
  prints: page-1.png
pdftotext:
  run: |
    pdftotext - - <<<'%PDF-1.4
    1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
    2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
    3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 90 40]/Contents 4 0 R
    /Resources <</Font <</F <</Type/Font/Subtype/Type1/BaseFont/Helvetica>> >> >> >> endobj
    4 0 obj <</Length 35>> stream
    BT /F 12 Tf 9 9 Td (needle) Tj ET
    endstream endobj
    trailer <</Root 1 0 R>>'
  prints: needle
# The speech tools need a model to do more. The `speech` checks run them with the tree's.
piper: { run: "piper --help", prints: output_file }
python3: { run: "python3 -c 'import json; print(json.dumps([6 * 7]))'", prints: "[42]" }
rm: { run: '>a; >b; rm a; echo "[$(echo *)]"', prints: "[b]" }
sed: { run: "sed s/x/2/ <<<4x", prints: "42" }
sort: { run: "echo $(printf '%s\\n' c a b | sort)", prints: a b c }
tail: { run: 'echo "[$(tail -c3 <<<142)]"', prints: "[42]" }
tar: { run: ">needle; tar cf - . | tar tf -", prints: ./needle }
tesseract:
  run: |
    pdftoppm -q -gray -r 200 - <<<'%PDF-1.4
    1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
    2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
    3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 90 40]/Contents 4 0 R
    /Resources <</Font <</F <</Type/Font/Subtype/Type1/BaseFont/Helvetica>> >> >> >> endobj
    4 0 obj <</Length 35>> stream
    BT /F 12 Tf 9 9 Td (needle) Tj ET
    endstream endobj
    trailer <</Root 1 0 R>>' | OMP_THREAD_LIMIT=1 tesseract stdin stdout --psm 7
  prints: needle
unzip: { run: "echo packed >a; zip -q a.zip a; unzip -p a.zip", prints: packed }
vornik-guest:
  run: |
    # The guest ends when its input does, so that is held open.
    mkfifo jobs && exec 3<>jobs
    printf '%s\n%s' '{"type":"render","title":"Fixture","formats":["pdf"],"bytes":6}' needle >&3
    vornik-guest render <&3 >reply
    grep -ao '%PDF-1' reply
  prints: "%PDF-1"
wc: { run: 'echo "[$(wc -w <<<"a b c")]"', prints: "[3]" }
whisper-cli: { run: "whisper-cli --help", prints: --output-csv }
xargs: { run: "printf 'a\\nb\\n' | xargs echo", prints: a b }
zip: { run: ">a; zip a.zip a", prints: "adding: a" }
