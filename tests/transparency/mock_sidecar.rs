//! The other end of the `--fix` socket.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use crate::events::Pattern;
use crate::logs::Logs;

/// Answers questions on `socket` while `action` runs.
pub fn serving<T>(socket: &Path, logs: &Logs, answers: &[(Pattern, String)], action: impl FnOnce() -> T) -> Result<T> {
    let listener = UnixListener::bind(socket)?;
    std::thread::scope(|scope| {
        let server = scope.spawn(move || serve(&listener, logs, answers));
        let result = action();
        // A connection with no question ends the server. It fails only if the server has ended with an error.
        _ = UnixStream::connect(socket);
        server.join().map_err(|_| anyhow!("the mock sidecar panicked"))?.map(|()| result)
    })
}

fn serve(listener: &UnixListener, logs: &Logs, answers: &[(Pattern, String)]) -> Result<()> {
    loop {
        let (mut stream, _) = listener.accept()?;
        let mut question = String::new();
        if BufReader::new(&stream).read_line(&mut question)? == 0 {
            return Ok(());
        }
        let (file, seq) = question.strip_suffix('\n').and_then(|line| line.split_once(' ')).context("bad question")?;
        let log = logs.read(file)?;
        let is_asked_about = |event: &&crate::events::Event| event.get("seq").is_some_and(|found| found == seq);
        let event = log.events.iter().find(is_asked_about).context("the event is not in the log yet")?;
        if let Some((_, answer)) = answers.iter().find(|(pattern, _)| pattern.matches(event)) {
            // In two pieces, since the shim must read to the end.
            let (first, second) = answer.as_bytes().split_at(answer.len() / 2);
            stream.write_all(first)?;
            stream.write_all(second)?;
        }
    }
}
