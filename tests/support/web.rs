//! A loopback HTTP server with canned replies.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use super::server::Port;

impl Port {
    /// Answers with `replies` in turn, and then goes on with the last.
    pub fn serve_http(self, replies: &[String]) -> Web {
        let (replies, requests) = (replies.to_vec(), Arc::new(Mutex::new(Vec::new())));
        let seen = requests.clone();
        let port = self.serve(move |mut stream, count| {
            let head = read_head(&mut stream);
            seen.lock().unwrap().push(head);
            let _ = stream.write_all(replies[count.min(replies.len() - 1)].as_bytes());
        });
        Web { port, requests }
    }
}

pub struct Web {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Web {
    /// The head of each request, in lower case.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn web(replies: &[String]) -> Web {
    Port::closed().serve_http(replies)
}

/// `head` is the status, and any headers on further lines.
pub fn reply(head: &str, body: &str) -> String {
    let (status, headers) = head.split_once('\n').unwrap_or((head, "Server: test"));
    format!(
        "HTTP/1.1 {status} X\r\n{}\r\nContent-Length: {}\r\n\r\n{body}",
        headers.replace('\n', "\r\n"),
        body.len()
    )
}

pub fn read_head(stream: &mut impl Read) -> String {
    let lines = BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    lines.map(|line| line.to_lowercase() + "\n").collect()
}

/// Answers with `replies` in turn, and tells each request's head and body.
pub fn recording(replies: &[String]) -> (u16, Receiver<(String, Vec<u8>)>) {
    let (replies, (sender, requests)) = (replies.to_vec(), channel());
    let port = Port::closed().serve(move |stream, count| {
        let mut reader = BufReader::new(&stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).unwrap();
        sender.send((head.join("\n"), body)).unwrap();
        (&stream).write_all(replies[count].as_bytes()).unwrap();
    });
    (port, requests)
}
