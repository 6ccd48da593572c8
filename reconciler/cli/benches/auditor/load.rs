//! Clients that take as little as they can of the cores that the servers need.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};

use crate::support::Run;

/// Posts each body in turn over one connection. Gives the seconds that it took.
pub fn post(port: u16, path: &str, bodies: impl IntoIterator<Item: AsRef<str>>) -> Result<f64> {
    let mut socket = TcpStream::connect(("127.0.0.1", port))?;
    socket.set_nodelay(true)?;
    let mut answers = BufReader::new(socket.try_clone()?).lines();
    let began = Instant::now();
    for body in bodies {
        let (body, head) = (body.as_ref(), "host: 127.0.0.1\r\ncontent-type: application/json");
        let request = format!(
            "POST {path} HTTP/1.1\r\n{head}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(request.as_bytes())?;
        let status = answers.next().context("the server hung up")??;
        ensure!(status == "HTTP/1.1 200 OK", "the server answered {status}");
        while !answers.next().context("the server hung up")??.is_empty() {}
    }
    Ok(began.elapsed().as_secs_f64())
}

pub fn post_side_by_side(port: u16, clients: usize, records: &[String]) -> Result<f64> {
    let began = Instant::now();
    std::thread::scope(|scope| {
        let client = |share| scope.spawn(move || post(port, "/record", share));
        let clients: Vec<_> = records.chunks(records.len().div_ceil(clients)).map(client).collect();
        clients.into_iter().try_for_each(|client| {
            client.join().map_err(|_| anyhow!("a client panicked"))?.map(drop)
        })
    })?;
    Ok(began.elapsed().as_secs_f64())
}

/// Lists `count` records into a file, and checks that they came.
pub fn download(here: &Path, port: u16, query: &str, count: u32) -> Result<Run> {
    let run =
        Run::of(here, "curl", &format!("-fsS -o list http://127.0.0.1:{port}/records{query}"))?;
    ensure!(run.succeeded, "{}", run.log);
    let listed = std::fs::read_to_string(here.join("list"))?.matches(r#""record_id""#).count();
    ensure!(listed == count as usize, "{listed} of {count} records were listed");
    std::fs::remove_file(here.join("list"))?;
    Ok(run)
}
