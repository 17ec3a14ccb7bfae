//! What stands for `kubectl`, `helm` and `sleep` on the PATH of a recording.
//!
//! It runs the real program itself, so that its output streams to wherever the script sends it.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, Read, Seek, Write},
    os::unix::{fs::FileTypeExt, process::CommandExt},
    path::Path,
    process::Stdio,
};

use rustix::process::Signal;
use tokio::{
    io::AsyncReadExt,
    net::{UnixStream, unix::pipe},
    signal::unix::{SignalKind, signal},
};

use super::{
    arguments::Arguments,
    protocol::{Answer, Call, End, Line, Program, Run},
};
use crate::{actors::is_users_own, support::Supervised};

/// An error is at the end, after whatever `-v=9` has logged.
const MAX_STDERR_BYTES: usize = 1 << 20;
const STDIN_NAMES: [&str; 3] = ["-", "/dev/stdin", "/dev/fd/0"];

/// Returns the program's exit status.
pub(crate) async fn stand_in(socket: &Path, name: &str, words: &[OsString]) -> io::Result<i32> {
    let program = Program::ALL.into_iter().find(|it| it.name() == name);
    let program = program.ok_or_else(|| io::Error::other(format!("{name} is not recorded")))?;
    let variables = env::vars_os().filter(|(name, _)| is_users_own(name));
    let mut call = Call {
        program,
        arguments: Vec::from_iter(words.iter().map(|it| it.to_string_lossy().into_owned())),
        is_text: words.iter().all(|it| it.to_str().is_some()),
        folder: env::current_dir()?,
        env: variables
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect(),
        stdin: None,
    };
    // Before the call begins, so that it comes after one that is piped into it.
    drain_pipes(&mut call, socket.parent().unwrap_or(socket))?;

    let mut line = Line::new(UnixStream::connect(socket).await?);
    line.send(&call).await?;
    match line.receive().await? {
        Answer::Refuse(reason) => Err(io::Error::other(reason)),
        Answer::PassThrough(run) => Err(command(&run).exec()),
        Answer::Run(run) => {
            let (status, end) = attend(&run, call.stdin.as_deref(), &mut line).await?;
            line.send(&end).await?;
            line.until_closed().await;
            Ok(status)
        }
    }
}

/// A pipe can be read only once, and both the recorder and the program need what is in it.
fn drain_pipes(call: &mut Call, scratch: &Path) -> io::Result<()> {
    let arguments = Arguments::new(call.program, &call.arguments);
    if arguments.reason_to_pass_through().is_some() {
        return Ok(());
    }
    for path in arguments.paths().into_iter().rev() {
        let word = &mut call.arguments[path.index];
        let written = &word[path.range.clone()];
        let is_pipe = fs::metadata(written).is_ok_and(|it| it.file_type().is_fifo());
        let mut bytes = Vec::new();
        if STDIN_NAMES.contains(&written) {
            io::stdin().read_to_end(&mut bytes)?;
            if let Ok(text) = str::from_utf8(&bytes) {
                call.stdin.get_or_insert_default().push_str(text);
                continue;
            }
        } else if is_pipe || written.starts_with("/dev/fd/") {
            bytes = fs::read(written)?;
        } else {
            continue;
        }
        let copy = tempfile::tempdir_in(scratch)?.keep().join("input.yaml");
        fs::write(&copy, bytes)?;
        word.replace_range(path.range, &copy.to_string_lossy());
    }
    Ok(())
}

fn command(run: &Run) -> std::process::Command {
    let mut command = std::process::Command::new(&run.binary);
    for (name, _) in env::vars_os() {
        if is_users_own(&name) && name != "KUBE_EDITOR" {
            command.env_remove(name);
        }
    }
    command.args(&run.arguments).envs(&run.env);
    command
}

fn input_file(text: &str) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file)
}

/// Runs the program, passes signals on to it, and keeps a copy of its standard error.
async fn attend(run: &Run, stdin: Option<&str>, line: &mut Line) -> io::Result<(i32, End)> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let (writer, mut reader) = pipe::pipe()?;
    let mut command = command(run);
    command
        .stdin(input_file(stdin.unwrap_or_default())?)
        .stderr(Stdio::from(writer.into_blocking_fd()?));
    let mut process = Supervised::spawn(&mut command.into())?;
    let group = process.group.clone();

    let copy = async {
        let mut all = Vec::new();
        let mut chunk = vec![0; 8192];
        while let Ok(length @ 1..) = reader.read(&mut chunk).await {
            io::stderr().write_all(&chunk[..length]).ok();
            all.extend(&chunk[..length]);
            all.drain(..all.len().saturating_sub(MAX_STDERR_BYTES));
        }
        String::from_utf8_lossy(&all).into_owned()
    };
    let mut was_signalled = false;
    let wait = async {
        loop {
            tokio::select! {
                status = process.wait() => {
                    // What it has left running would keep the pipe open.
                    process.kill_rest();
                    return status;
                }
                _ = interrupt.recv() => group.signal(Signal::INT),
                _ = terminate.recv() => group.signal(Signal::TERM),
                () = line.until_closed() => return Err(io::Error::other("the recording has ended")),
            }
            was_signalled = true;
        }
    };
    let (status, stderr) = tokio::try_join!(wait, async { Ok(copy.await) })?;
    let end = End {
        exit: (!was_signalled && status < 128).then_some(status),
        stderr,
    };
    Ok((status, end))
}
