//! Loopback servers for the tests, and a stand-in for the system's resolver.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Mutex};

use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage};

use crate::fixture::Fixture;

/// A port that is ours, so that no other test can take it, and that refuses until it is opened.
pub struct Port {
    socket: OwnedFd,
    pub number: u16,
}

impl Port {
    pub fn closed() -> Self {
        Self::closed_on("127.0.0.1:0").unwrap()
    }

    pub fn closed_on(address: &str) -> nix::Result<Self> {
        let address: SocketAddr = address.parse().unwrap();
        let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
        let socket = socket::socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        socket::bind(socket.as_raw_fd(), &SockaddrStorage::from(address))?;
        let number = TcpListener::from(socket.try_clone().unwrap()).local_addr().unwrap().port();
        Ok(Self { socket, number })
    }

    /// From now on the system accepts, whether or not anyone answers.
    pub fn open(self) -> TcpListener {
        socket::listen(&self.socket, Backlog::new(128).unwrap()).unwrap();
        self.socket.into()
    }

    /// Gives each connection, with its number from 0, to `handle` on a thread of its own.
    pub fn serve(self, handle: impl Fn(TcpStream, usize) + Send + Sync + 'static) -> u16 {
        let (number, listener, handle) = (self.number, self.open(), Arc::new(handle));
        std::thread::spawn(move || {
            for (count, stream) in listener.incoming().flatten().enumerate() {
                let handle = handle.clone();
                std::thread::spawn(move || handle(stream, count));
            }
        });
        number
    }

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
    let lines = BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    lines.map(|line| line.to_lowercase() + "\n").collect()
}

/// Builds the resolver, and gives the start of a command line that uses it. With it, no lookup leaves the
/// process: `hangs.test` never answers, and any other name is 127.0.0.1 once the file `resolves` exists.
pub fn with_resolver(fixture: &Fixture) -> &'static str {
    fixture.write("resolver.c", include_str!("../data/resolver.c"));
    fixture.sh("cc -shared -fPIC -o resolver.so resolver.c -ldl").success();
    "LD_PRELOAD=$PWD/resolver.so"
}
