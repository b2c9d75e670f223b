//! A server on loopback that counts words, with its own clients. Its argument is how many requests
//! each client sends.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;

const CLIENTS: usize = 8;

type Counts = Arc<Mutex<HashMap<String, u64>>>;

async fn serve(stream: TcpStream, counts: Counts) -> io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(line) = lines.next_line().await? {
        let mut words: Vec<_> = line.split(' ').map(str::to_uppercase).collect();
        words.sort();
        let mut counts = counts.lock().await;
        words.into_iter().for_each(|word| *counts.entry(word).or_default() += 1);
        let answer = format!("{}\n", counts.len());
        drop(counts);
        writer.write_all(answer.as_bytes()).await?;
    }
    Ok(())
}

async fn ask(stream: TcpStream, requests: usize) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    for request in 0..requests {
        let words: Vec<_> = (0..60).map(|it| format!("word{}", it * request % 997)).collect();
        stream.write_all((words.join(" ") + "\n").as_bytes()).await?;
        stream.read_line(&mut String::new()).await?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let requests = std::env::args().nth(1).and_then(|it| it.parse().ok()).unwrap_or(1);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_io().build()?;
    runtime.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let counts = Counts::default();
        let mut clients = Vec::new();
        for _ in 0..CLIENTS {
            let stream = TcpStream::connect(listener.local_addr()?).await?;
            tokio::spawn(serve(listener.accept().await?.0, counts.clone()));
            clients.push(tokio::spawn(ask(stream, requests)));
        }
        for client in clients {
            client.await??;
        }
        Ok(())
    })
}
