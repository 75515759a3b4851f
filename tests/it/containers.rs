//! The sandbox and its workspaces, through the library, with real podman and the agent image.

use std::{
    collections::BTreeMap, fs, io::Read, os::unix::fs::PermissionsExt, process::Command, sync::Arc,
    time::Duration,
};

use tempfile::TempDir;
use vornik::{
    config::{DEFAULT_IMAGE, Generation, ImageSlot, Live, Settings, Tree},
    media::{self, Format, Rendered},
    sandbox::{Image, Sandbox, SandboxError, ShellRequest, wire::CommandOutcome},
    syntax::{Period, Size},
    workspace::{EntryKind, Workspace},
};

const CAP: Size = Size::mib(8);

struct Rig {
    sandbox: Sandbox,
    image: Image,
    workspace: Workspace,
    generations: vornik::config::Publisher,
    state: TempDir,
}

fn generation(settings: Settings) -> Generation {
    let tree = Tree {
        settings,
        projects: BTreeMap::new(),
        swarms: BTreeMap::new(),
        workflows: BTreeMap::new(),
    };
    Generation { number: 1, tree }
}

impl Rig {
    async fn new() -> Self {
        // The name holds the characters that podman's own arguments are split at.
        let state = TempDir::with_prefix("vornik, \"a:b=c\" ").unwrap();
        let (generations, live) = Live::new(generation(Settings::default()));
        let sandbox = Sandbox::new(state.path(), live);
        let image = sandbox.resolve(DEFAULT_IMAGE).await.unwrap();
        sandbox.set_image(ImageSlot::Default, Ok(image.clone()));
        let workspace = Workspace::at(state.path().join("workspaces/one"));
        Self {
            sandbox,
            image,
            workspace,
            generations,
            state,
        }
    }

    fn settings(&self) -> Settings {
        self.generations.borrow().tree.settings.clone()
    }

    fn edit(&self, change: impl FnOnce(&mut Settings)) {
        let mut settings = self.settings();
        change(&mut settings);
        self.generations
            .send_replace(Arc::new(generation(settings)));
    }

    async fn run(&self, command: &str) -> Result<CommandOutcome, SandboxError> {
        self.run_in(&self.workspace, command).await
    }

    async fn run_in(
        &self,
        workspace: &Workspace,
        command: &str,
    ) -> Result<CommandOutcome, SandboxError> {
        let none = Default::default();
        let request = ShellRequest {
            project: "p",
            workspace,
            saved: &Workspace::saved_at(self.state.path().join("saved")),
            slot: &ImageSlot::Default,
            bounds: self.settings().runtime.shell_bounds(&none, &none),
            command,
        };
        self.sandbox.run_shell(request).await
    }

    async fn output(&self, command: &str) -> String {
        let outcome = self.run(command).await.unwrap();
        assert_eq!(outcome.exit_code, 0, "{command}: {outcome:?}");
        outcome.stdout.trim().into()
    }

    async fn render(&self, markdown: &str, formats: &[Format]) -> Vec<(Format, Rendered)> {
        media::render(
            &self.sandbox,
            "p",
            &ImageSlot::Default,
            "t",
            markdown,
            formats,
        )
        .await
        .unwrap()
    }

    /// Why the PDF failed, given that the md beside it arrived.
    async fn render_failure(&self, markdown: &str) -> String {
        let files = self.render(markdown, &[Format::Pdf, Format::Md]).await;
        assert!(files[1] == (Format::Md, Ok(markdown.into())));
        files[0].1.as_ref().map(Vec::len).unwrap_err().clone()
    }

    fn containers(&self) -> Vec<String> {
        let state = self.state.path().canonicalize().unwrap();
        let format = r#"--format={{.Names}} {{index .Labels "io.vornik.state"}}"#;
        let listed = podman(&["ps", "--all", "--filter=label=io.vornik.state", format]);
        let rows = listed.lines().filter_map(|line| line.split_once(' '));
        let ours = rows.filter(|(_, label)| state == **label);
        ours.map(|(name, _)| name.into()).collect()
    }

    async fn finish(self) {
        self.sandbox.shutdown().await;
        assert_eq!(self.containers(), [""; 0]);
    }
}

fn podman(arguments: &[&str]) -> String {
    let output = Command::new("podman").args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn until(what: &str, condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(120), wait).await;
    waited.unwrap_or_else(|_| panic!("waited in vain until {what}"));
}

fn read(workspace: &Workspace, path: &str) -> String {
    let mut text = String::new();
    let mut file = workspace.open(path).unwrap();
    file.read_to_string(&mut text).unwrap();
    text
}

fn outputs(workspace: &Workspace) -> Vec<String> {
    let files = workspace.files_under("artifacts/out").unwrap();
    files.into_iter().map(|entry| entry.path).collect()
}

#[tokio::test]
async fn a_command_has_no_network_privileges_or_writable_root() {
    let rig = Rig::new().await;
    assert_ne!(rig.output("id -u").await, "0");
    assert_eq!(rig.output("ls /sys/class/net").await, "lo");
    let status = rig.output("cat /proc/self/status").await;
    for line in ["CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
        assert!(status.contains(line), "{line} in {status}");
    }
    let refused = rig.run("touch /var/tmp/x").await.unwrap();
    assert!(refused.stderr.contains("Read-only file"), "{refused:?}");
    let places = rig.output("touch ~/x && echo $HOME $PWD artifacts/*").await;
    assert_eq!(places, "/tmp /workspace artifacts/in artifacts/out");
    let environment = rig.output("env").await.to_lowercase();
    assert!(!environment.contains("proxy"), "{environment}");
    rig.finish().await;
}

#[tokio::test]
async fn the_kernel_holds_commands_to_their_memory_cpus_and_processes() {
    let rig = Rig::new().await;
    rig.edit(|settings| {
        settings.runtime.memory = Size::mib(64);
        settings.runtime.cpus = 0.5;
        settings.runtime.pids = 32;
    });
    let none = Default::default();
    let limits = rig.settings().runtime.shell_bounds(&none, &none).container;
    let seen = rig.sandbox.observed_limits(&ImageSlot::Default, limits);
    let seen = seen.await.unwrap();
    assert_eq!(
        (seen.memory, seen.cpus, seen.pids),
        (Some(64 << 20), Some(0.5), Some(32))
    );

    let hog = rig.run("head -c 1G /dev/zero | tail").await.unwrap();
    assert!(hog.stderr.contains("memory limit of 64 MiB"), "{hog:?}");
    let killed = rig.run("kill -9 $$").await.unwrap();
    assert_eq!((killed.exit_code, killed.stderr.as_str()), (137, ""));

    let bomb = "mkfifo /tmp/log; (f() { f | f & }; f) 2>/tmp/log & \
        while read -r line; do [[ $line == *fork* ]] && break; done </tmp/log; echo $line";
    assert!(rig.output(bomb).await.contains("temporarily unavailable"));
    let processes = rig.output("set -- /proc/[0-9]*; echo $#").await;
    assert_eq!(processes, "2");
    rig.finish().await;
}

#[tokio::test]
async fn endless_output_is_cut_and_times_out_and_the_shell_carries_on() {
    let rig = Rig::new().await;
    rig.output("touch /tmp/kept").await;
    rig.edit(|settings| settings.runtime.command_timeout = Period::seconds(1));
    let endless = rig.run("cat /dev/zero >&2 & yes").await.unwrap();
    assert!(endless.timed_out);
    assert!(endless.stdout.len() + endless.stderr.len() < 100_000);
    rig.edit(|settings| settings.runtime.command_timeout = Period::seconds(300));
    rig.output("test -e /tmp/kept").await;
    rig.finish().await;
}

#[tokio::test]
async fn a_shell_is_kept_until_its_limits_change_or_it_must_make_way() {
    let rig = Rig::new().await;
    let is_new = async || rig.output("ls /tmp; touch /tmp/seen").await.is_empty();
    assert!(is_new().await);
    assert!(!is_new().await);
    rig.edit(|settings| settings.runtime.cpus = 1024.0);
    assert!(is_new().await);

    // Each command can end only while the other is running.
    rig.output("mkfifo meet").await;
    let (heard, _) = tokio::join!(rig.output("cat meet"), rig.output("echo hi >meet"));
    assert_eq!((heard.as_str(), rig.sandbox.usage().shells), ("hi", 2));

    rig.edit(|settings| settings.runtime.max_shells = 1);
    let other = Workspace::at(rig.state.path().join("workspaces/two"));
    rig.run_in(&other, "true").await.unwrap();
    assert_eq!(rig.sandbox.usage().shells, 1);
    rig.edit(|settings| settings.runtime.idle_timeout = Period(Duration::from_millis(1)));
    until("the shell expires", || rig.sandbox.usage().shells == 0).await;
    rig.finish().await;
}

#[tokio::test]
async fn cancelling_a_command_removes_its_container_and_frees_its_place() {
    let rig = Rig::new().await;
    rig.edit(|settings| settings.runtime.max_shells = 1);
    tokio::select! {
        outcome = rig.run("touch started; sleep 1000") => panic!("{outcome:?}"),
        () = until("it runs", || rig.workspace.is_file("started")) => {}
    }
    until("it is gone", || rig.containers().is_empty()).await;
    assert_eq!(rig.output("ls started").await, "started");
    rig.sandbox.release_shells(&rig.workspace);
    assert_eq!(rig.sandbox.usage().shells, 0);
    rig.finish().await;
}

#[tokio::test]
async fn a_full_workspace_stops_writers_and_still_lets_files_be_deleted() {
    let rig = Rig::new().await;
    rig.edit(|settings| settings.runtime.workspace_size = CAP);
    let large = rig.run("head -c 9M /dev/zero >/tmp/a").await.unwrap();
    assert!(large.stderr.contains("size limit"), "{large:?}");
    let many = "for n in 1 2 3; do head -c 3M /dev/zero >$n; done; sleep 1000";
    assert_eq!(rig.run(many).await, Err(SandboxError::WorkspaceFull(CAP)));

    let refused = rig.workspace.write("note", &b"x"[..], CAP).unwrap_err();
    assert!(refused.to_string().contains("limit of 8 MiB"), "{refused}");
    let append = rig.run("echo more >>1").await.unwrap();
    assert_ne!(append.exit_code, 0);
    assert!(append.stderr.contains("over its limit"), "{append:?}");
    rig.output("rm 1 2 3").await;
    rig.output("echo fine >note").await;
    rig.finish().await;
}

#[tokio::test]
async fn links_made_in_the_sandbox_lead_nowhere_outside() {
    let rig = Rig::new().await;
    let outside = rig.state.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("secret"), "secret").unwrap();
    let plant = format!(
        "cd artifacts/out; echo real >real; mkfifo pipe; ln -s real inside; \
         ln -s '{0}/secret' file; ln -s '{0}' folder; ln -s ../../../../outside up",
        outside.display()
    );
    rig.output(&plant).await;

    let workspace = &rig.workspace;
    assert_eq!(outputs(workspace), ["artifacts/out/real"]);
    assert_eq!(read(workspace, "/workspace/artifacts/out/inside"), "real\n");
    let pipe = workspace.open("artifacts/out/pipe").unwrap_err();
    assert!(pipe.to_string().contains("not a regular file"), "{pipe}");
    assert!(workspace.list("artifacts/out/folder").is_err());
    assert_eq!(workspace.files_under("artifacts/out/up").unwrap(), []);
    for name in ["file", "folder/secret", "up/secret"] {
        let path = format!("artifacts/out/{name}");
        let error = workspace.open(&path).unwrap_err().to_string();
        assert!(error.contains("outside the workspace"), "{error}");
        workspace.write(&path, &b"new"[..], CAP).unwrap();
        assert_eq!(read(workspace, &path), "new");
    }
    rig.output(&format!("ln -s '{}' again", outside.display()))
        .await;
    workspace.remove().unwrap();
    assert_eq!(fs::read(outside.join("secret")).unwrap(), b"secret");
    rig.finish().await;
}

#[tokio::test]
async fn the_daemon_and_the_agent_can_use_each_others_files_whatever_their_modes() {
    let rig = Rig::new().await;
    let workspace = &rig.workspace;
    workspace.write("a/b/run", &b"true"[..], CAP).unwrap();
    rig.output("echo >>a/b/run && touch a/b/new && chmod +x a/b/run")
        .await;
    workspace.write("a/b/run", &b"echo ran"[..], CAP).unwrap();
    assert_eq!(rig.output("a/b/run").await, "ran");

    rig.output("cd artifacts/out; mkdir d; echo x >d/f; chmod 0 d/f d ../in /workspace/{a,} .")
        .await;
    assert_eq!(outputs(workspace), ["artifacts/out/d/f"]);
    assert_eq!(read(workspace, "artifacts/out/d/f"), "x\n");
    workspace.write("a/c", &b""[..], CAP).unwrap();

    let deep = rig.run("mkdir -p $(printf 'd/%.0s' {1..300})").await;
    assert!(deep.unwrap_err().to_string().contains("64 levels"));
    let error = workspace.files_under(".").unwrap_err().to_string();
    assert!(error.contains("64 levels"), "{error}");
    workspace.remove().unwrap();
    assert!(!rig.state.path().join("workspaces/one").exists());
    assert_eq!(rig.output("ls").await, "artifacts");
    rig.finish().await;
}

#[test]
fn a_workspace_appears_at_its_first_write_and_a_refused_write_loses_nothing() {
    let state = TempDir::new().unwrap();
    let folder = state.path().join("workspace");
    let workspace = Workspace::at(folder.clone());
    let layout = || ["", "artifacts", "artifacts/in"].map(|path| workspace.list(path).unwrap());
    let before = layout();
    assert_eq!(before[1][1].path, "artifacts/out");
    assert_eq!(before[1][1].kind, EntryKind::Folder);
    assert!(outputs(&workspace).is_empty() && workspace.list("nowhere").is_err());
    workspace.remove().unwrap();
    assert!(!folder.exists());

    let path = "artifacts/out/report";
    assert_eq!(workspace.write(path, &b"old"[..], CAP).unwrap(), 3);
    assert_eq!(layout(), before);
    let mode = fs::metadata(&folder).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
    assert!(workspace.write(path, std::io::repeat(0), CAP).is_err());
    assert_eq!(read(&workspace, path), "old");
    assert_eq!(outputs(&workspace), [path]);
}

#[tokio::test]
async fn a_pass_reaps_only_our_strays_and_replaces_a_killed_waiting_container() {
    let (rig, neighbour) = (Rig::new().await, Rig::new().await);
    neighbour.output("touch /tmp/kept").await;
    let state = rig.state.path().canonicalize().unwrap();
    let label = format!("--label=io.vornik.state={}", state.display());
    podman(&["create", "--pull=never", &label, &rig.image.id]);
    let stray = rig.containers();

    let (pass, _) = tokio::join!(rig.sandbox.maintain(), rig.output("touch /tmp/kept"));
    pass.unwrap();
    neighbour.output("test -e /tmp/kept").await;
    rig.output("test -e /tmp/kept").await;
    rig.sandbox.release_shells(&rig.workspace);
    until("only one is left", || rig.containers().len() == 1).await;
    let waiting = rig.containers();
    assert_ne!(waiting, stray);
    rig.sandbox.maintain().await.unwrap();
    assert_eq!(rig.containers(), waiting);

    podman(&["kill", &waiting[0]]);
    rig.sandbox.disturbed().await;
    rig.sandbox.maintain().await.unwrap();
    let replaced = rig.containers();
    assert!(replaced.len() == 1 && replaced != waiting, "{replaced:?}");
    tokio::join!(rig.finish(), neighbour.finish());
}

#[tokio::test]
async fn a_pin_resolves_only_to_a_local_image_that_matches_it() {
    let rig = Rig::new().await;
    let (sandbox, image) = (&rig.sandbox, &rig.image);
    assert_eq!(&sandbox.resolve(&image.id).await.unwrap(), image);
    sandbox.prove(image).await.unwrap();
    let id = "0".repeat(64);
    let digest = format!("localhost/vornik-agent@sha256:{id}");
    for pin in ["localhost/vornik-absent:1", &id, &digest] {
        let missing = SandboxError::MissingImage(pin.into());
        assert_eq!(sandbox.resolve(pin).await, Err(missing));
    }
    assert!(sandbox.podman_version().await.unwrap().contains('.'));
    rig.finish().await;
}

#[tokio::test]
async fn a_render_that_cannot_start_says_why_and_still_gives_the_markdown() {
    let rig = Rig::new().await;
    let pin = |image| rig.sandbox.set_image(ImageSlot::Default, image);
    pin(Err("no podman".into()));
    let failure = rig.render_failure("hi").await;
    assert_eq!(failure, "rendering is not available: no podman");

    let mut old = rig.image.clone();
    old.tools.remove("vornik-guest");
    pin(Ok(old));
    let failure = rig.render_failure("hi").await;
    assert!(failure.contains("not available in the agent image"));

    rig.edit(|settings| settings.sandbox_tools.max_input_bytes = Some(Size(2)));
    let refused = media::render(
        &rig.sandbox,
        "p",
        &ImageSlot::Default,
        "",
        "big",
        &[Format::Md],
    )
    .await;
    assert!(matches!(refused, Err(SandboxError::InputTooLarge { .. })));
    assert_eq!(rig.containers(), [""; 0]);

    let mut removed = rig.image.clone();
    removed.id = "0".repeat(64);
    pin(Ok(removed));
    let failure = rig.render_failure("hi").await;
    assert!(failure.starts_with("rendering is not available: the image"));
    rig.sandbox.disturbed().await;
    rig.finish().await;
}

#[tokio::test]
async fn renders_take_turns_and_the_pool_follows_its_settings() {
    let rig = Rig::new().await;
    rig.sandbox.maintain().await.unwrap();
    assert_eq!(rig.sandbox.usage().waiting, 1);
    let order = std::sync::Mutex::new(Vec::new());
    let render = async |number: u8| {
        let formats = [Format::Pdf, Format::Html, Format::Pdf];
        let files = rig.render(&format!("Number {number}"), &formats).await;
        let [(Format::Pdf, Ok(pdf)), (Format::Html, Ok(html))] = &files[..] else {
            panic!("{files:?}");
        };
        assert!(pdf.starts_with(b"%PDF"));
        assert!(String::from_utf8_lossy(html).contains(&format!("Number {number}")));
        assert_eq!(rig.sandbox.usage().running, 0);
        order.lock().unwrap().push(number);
    };
    tokio::join!(biased; render(1), render(2), render(3));
    assert_eq!(*order.lock().unwrap(), [1, 2, 3]);

    rig.edit(|settings| settings.sandbox_tools.max_concurrent = 3);
    rig.sandbox.maintain().await.unwrap();
    assert_eq!(rig.sandbox.usage().waiting, 2);
    rig.finish().await;
}

#[tokio::test]
async fn a_render_past_its_time_or_memory_says_which() {
    let rig = Rig::new().await;
    let long = "A paragraph with *some* words in it.\n\n".repeat(200_000);
    let instant = Period(Duration::from_millis(20));
    rig.edit(|settings| settings.sandbox_tools.timeouts.render = Some(instant));
    let failure = rig.render_failure(&long).await;
    assert!(failure.contains("timed out"), "{failure}");

    rig.edit(|settings| {
        settings.sandbox_tools.timeouts.render = None;
        settings.sandbox_tools.limits.render = Some(Size::mib(64));
    });
    let failure = rig.render_failure(&long).await;
    assert!(failure.contains("exceeded its memory limit"), "{failure}");
    rig.finish().await;
}
