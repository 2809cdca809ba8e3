//! One request through ureq, over a connection of our own making.
//!
//! ureq speaks HTTP, CONNECT and SOCKS. We dial, so that `--http` finds servers as `--tcp` does and can take
//! over a knock, and we set up TLS, so that the choice of whom to trust is ours.

use std::fmt;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use ureq::config::Config;
use ureq::http::{Method, Request, Response, Uri, header};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, LazyBuffers,
};
use ureq::unversioned::transport::{NextTimeout, SocksConnector, Transport, TransportAdapter};
use ureq::{Agent, Body, Error, Proxy, ProxyProtocol};

use super::dial::{Endpoint, broken, remaining};
use super::tls::{self, Tls};
use super::url::{Url, basic};
use crate::model::words;
use crate::model::{Cut, Finding, Truth};
use crate::sys::channel::CHUNK;

/// `stream` is a connection to `url` that has been made already.
pub fn send(
    mut request: Request<()>,
    url: &Url,
    stream: Option<TcpStream>,
    tls: &Arc<Tls>,
    until: Option<Instant>,
) -> Result<Response<Body>, Finding> {
    let proxy = super::proxy::for_url(url)
        .map_err(|error| Finding::new(Truth::Unknown, error.to_string()))?;
    let speaks_http =
        |proxy: &&Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    let stream = match (proxy.as_ref().filter(speaks_http), &proxy) {
        (_, None) => Some(stream.map_or_else(|| url.endpoint.connect(until), Ok)?),
        (Some(proxy), _) => Some(endpoint(proxy.uri()).connect(until).map_err(of_the_proxy)?),
        (None, Some(_socks)) => None,
    };
    // Like curl, and unlike ureq, ask a proxy for a plain URL outright: many allow CONNECT to port 443 alone.
    let forwarder = proxy.as_ref().filter(speaks_http).filter(|_| !url.secure);
    if let Some((proxy, user)) = forwarder.and_then(|proxy| Some((proxy, proxy.username()?))) {
        let credentials =
            basic(format!("{user}:{}", proxy.password().unwrap_or_default()).as_bytes());
        request
            .headers_mut()
            .extend(credentials.map(|value| (header::PROXY_AUTHORIZATION, value)));
    }
    let secure_proxy = forwarder.filter(|proxy| proxy.protocol() == ProxyProtocol::Https);
    let finish = Finish {
        tls: tls.clone(),
        proxy_host: secure_proxy.map(|proxy| proxy.host().to_owned()),
        origin: forwarder.map(|_| url.origin()),
    };
    let config = Config::builder()
        .proxy(proxy.clone().filter(|_| forwarder.is_none()))
        .max_redirects(0)
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .user_agent(concat!("smartdelay/", env!("CARGO_PKG_VERSION")))
        .timeout_global(Some(remaining(until)));
    let resolver = Lookup {
        needed: stream.is_none(),
        until,
    };
    let connector = ().chain(SocksConnector::default()).chain(ConnectProxyConnector::default());
    let connector = connector
        .chain(Dialled {
            stream: Mutex::new(stream),
            until,
        })
        .chain(finish);
    let agent = Agent::with_parts(config.build(), connector, resolver);
    // An empty body gives these a Content-Length, which many servers insist on.
    let has_body = [Method::POST, Method::PUT, Method::PATCH].contains(request.method());
    let response = if has_body {
        agent.run(request.map(|()| ""))
    } else {
        agent.run(request)
    };
    response.map_err(failure)
}

fn endpoint(uri: &Uri) -> Endpoint {
    // 1080 is curl's port for a proxy that names none.
    let port = uri.port_u16().unwrap_or(match uri.scheme_str() {
        Some("https") => 443,
        _ => 1080,
    });
    Endpoint {
        host: uri
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
            .to_ascii_lowercase(),
        port,
    }
}

/// A proxy's refusal says nothing about the server.
fn of_the_proxy(finding: Finding) -> Finding {
    Finding::new(Truth::Unknown, format!("proxy: {}", finding.reason))
}

pub fn failure(error: Error) -> Finding {
    let reason = match error {
        Error::Io(error) => {
            return tls::reason(&error).map_or_else(
                || broken(&error),
                |reason| Finding::new(Truth::Unknown, reason),
            );
        }
        Error::Timeout(_) => return Finding::cut(Cut::TimedOut),
        // These may quote the URL or a header.
        Error::Protocol(_) | Error::Http(_) | Error::BadUri(_) => {
            "the reply is not valid HTTP".into()
        }
        error => words::escape(&error.to_string()),
    };
    Finding::new(Truth::Unknown, reason)
}

/// Looks names up only for SOCKS, where ureq does the dialling.
#[derive(Debug)]
struct Lookup {
    needed: bool,
    until: Option<Instant>,
}

impl Resolver for Lookup {
    fn resolve(&self, uri: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        let mut found = self.empty();
        if self.needed {
            let port = uri
                .port_u16()
                .or((uri.scheme_str() == Some("http")).then_some(80));
            let endpoint = endpoint(uri);
            let addresses = Endpoint {
                port: port.unwrap_or(endpoint.port),
                ..endpoint
            }
            .resolve(self.until)?;
            addresses
                .into_iter()
                .take(8)
                .for_each(|address| found.push(address));
        }
        Ok(found)
    }
}

/// Hands ureq the connection that we made, unless it has made a tunnel.
#[derive(Debug)]
struct Dialled {
    stream: Mutex<Option<TcpStream>>,
    until: Option<Instant>,
}

impl<In: Transport> Connector<In> for Dialled {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        tunnel: Option<In>,
    ) -> Result<Option<Self::Out>, Error> {
        let stream = self.stream.lock().ok().and_then(|mut stream| stream.take());
        let dialled = stream.map(|stream| {
            Wire::over(
                Timed {
                    stream,
                    until: self.until,
                },
                false,
                None,
            )
        });
        Ok(tunnel.map(Transport::boxed).or(dialled))
    }
}

/// Adds TLS where it is due, and the full URL that a forwarding proxy needs.
#[derive(Debug)]
struct Finish {
    tls: Arc<Tls>,
    proxy_host: Option<String>,
    origin: Option<String>,
}

impl Connector<Box<dyn Transport>> for Finish {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        below: Option<Self::Out>,
    ) -> Result<Option<Self::Out>, Error> {
        let mut below = TransportAdapter::new(
            below.ok_or(Error::ConnectionFailed)?,
            details.current_time.clone(),
        );
        below.set_timeout(details.timeout);
        let host = self
            .proxy_host
            .as_deref()
            .or(details.uri.host().filter(|_| details.needs_tls()));
        Ok(Some(match host {
            Some(host) => Wire::over(
                rustls::StreamOwned::new(self.tls.begin(host)?, below),
                true,
                self.origin.clone(),
            ),
            None => Wire::over(below, false, self.origin.clone()),
        }))
    }
}

/// A socket that a dripping server cannot keep beyond `until`.
struct Timed {
    stream: TcpStream,
    until: Option<Instant>,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if crate::sys::is_past(self.until) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        // macOS refuses this once the peer has closed, when the read cannot block anyway.
        let _ = self.stream.set_read_timeout(Some(remaining(self.until)));
        self.stream.read(buffer)
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.stream.set_write_timeout(Some(remaining(self.until)));
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Any stream as ureq's transport, for one request.
struct Wire<S> {
    stream: S,
    buffers: LazyBuffers,
    secure: bool,
    /// To go before the path in the request line.
    origin: Option<String>,
}

impl<S: Read + Write + Send + Sync + 'static> Wire<S> {
    fn over(stream: S, secure: bool, origin: Option<String>) -> Box<dyn Transport> {
        Box::new(Self {
            stream,
            buffers: LazyBuffers::new(2 * CHUNK, CHUNK),
            secure,
            origin,
        })
    }
}

impl<S> fmt::Debug for Wire<S> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Wire")
    }
}

impl<S: Read + Write + Send + Sync + 'static> Transport for Wire<S> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), Error> {
        let output = &self.buffers.output()[..amount];
        let (method, rest) =
            output.split_at(memchr::memchr(b' ', output).map_or(0, |space| space + 1));
        self.stream.write_all(
            &[
                method,
                self.origin.take().unwrap_or_default().as_bytes(),
                rest,
            ]
            .concat(),
        )?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, Error> {
        let length = loop {
            match self.stream.read(self.buffers.input_append_buf()) {
                // Ctrl-Z does this to a socket with a timeout.
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // Many servers close without TLS's farewell. HTTP's own framing tells if the reply was whole.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && self.secure => {
                    break 0;
                }
                read => break read?,
            }
        };
        self.buffers.input_appended(length);
        Ok(length > 0)
    }

    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        self.secure
    }
}
