//! MySQL's packets on a connection, each of bounded length.

use crate::check::protocol::wire::{LARGEST_MESSAGE, Reader, not_ready, text, wrong_protocol};
use crate::model::Finding;
use crate::net::connection::Connection;

// The capabilities that we use.
const LONG_PASSWORD: u32 = 1;
const CONNECT_WITH_DB: u32 = 1 << 3;
const PROTOCOL_41: u32 = 1 << 9;
const SSL: u32 = 1 << 11;
const SECURE_CONNECTION: u32 = 1 << 15;
/// Without it a `CALL` may give no rows.
const MULTI_RESULTS: u32 = 1 << 17;
const PLUGIN_AUTH: u32 = 1 << 19;

/// utf8mb4_general_ci, which both servers have.
const CHARACTER_SET: u8 = 45;

pub(super) struct Greeting {
    capabilities: u32,
    pub is_mariadb: bool,
    pub challenge: Challenge,
}

/// How the server wants the password proved.
pub(super) struct Challenge {
    pub plugin: String,
    pub nonce: Vec<u8>,
}

pub(super) enum ServerPacket {
    Ok,
    Error {
        code: u16,
        message: String,
    },
    /// The account has another plugin than the one that was tried.
    Switch(Challenge),
    /// The plugin has more to say.
    More(Vec<u8>),
}

pub(super) struct Packets {
    pub connection: Connection,
    /// The number of the next packet, in either direction.
    sequence: u8,
    /// Those that we named in the request for TLS, which the login must repeat.
    sent_capabilities: Option<u32>,
}

impl Packets {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            sequence: 0,
            sent_capabilities: None,
        }
    }

    pub fn greeting(&mut self) -> Result<Greeting, Finding> {
        let packet = self.receive()?;
        match ServerPacket::parse(&packet) {
            Some(ServerPacket::Error { message, .. }) => Err(not_ready(message)),
            _ => Greeting::parse(Reader(&packet)).ok_or_else(malformed),
        }
    }

    pub fn request_tls(&mut self, greeting: &Greeting, has_database: bool) -> Result<(), Finding> {
        let capabilities = greeting.shared_capabilities(has_database) | SSL;
        self.sent_capabilities = Some(capabilities);
        self.send(&response_header(capabilities))
    }

    /// `proof` is at most 255 bytes, and `database` empty for none.
    pub fn respond(
        &mut self,
        greeting: &Greeting,
        user: &str,
        proof: &[u8],
        database: &str,
        plugin: &str,
    ) -> Result<(), Finding> {
        let capabilities = self
            .sent_capabilities
            .unwrap_or(greeting.shared_capabilities(!database.is_empty()));
        let mut response = response_header(capabilities);
        response.extend([user.as_bytes(), &[0, proof.len() as u8], proof].concat());
        if capabilities & CONNECT_WITH_DB != 0 {
            response.extend([database.as_bytes(), &[0]].concat());
        }
        if capabilities & PLUGIN_AUTH != 0 {
            response.extend([plugin.as_bytes(), &[0]].concat());
        }
        self.send(&response)
    }

    pub fn command(&mut self, command: u8, argument: &str) -> Result<(), Finding> {
        self.sequence = 0;
        self.send(&[&[command], argument.as_bytes()].concat())
    }

    pub fn reply(&mut self) -> Result<ServerPacket, Finding> {
        ServerPacket::parse(&self.receive()?).ok_or_else(malformed)
    }

    pub fn send(&mut self, payload: &[u8]) -> Result<(), Finding> {
        let mut header = (payload.len() as u32).to_le_bytes();
        header[3] = self.sequence;
        self.sequence = self.sequence.wrapping_add(1);
        self.connection.send(&[&header, payload].concat())
    }

    fn receive(&mut self) -> Result<Vec<u8>, Finding> {
        let [low, middle, high, sequence] = self.connection.receive_array()?;
        let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
        // An error that comes unasked, as at a shutdown, begins the count again.
        if length > LARGEST_MESSAGE || sequence != self.sequence && sequence != 0 {
            return Err(malformed());
        }
        self.sequence = sequence.wrapping_add(1);
        self.connection.receive(length)
    }
}

fn response_header(capabilities: u32) -> Vec<u8> {
    let largest_packet = LARGEST_MESSAGE as u32;
    [
        &capabilities.to_le_bytes()[..],
        &largest_packet.to_le_bytes(),
        &[CHARACTER_SET],
        &[0; 23],
    ]
    .concat()
}

impl Greeting {
    fn parse(mut packet: Reader) -> Option<Self> {
        packet.byte().filter(|&protocol| protocol == 10)?;
        let version = packet.terminated()?;
        let _connection_id = packet.bytes(4)?;
        let nonce_start = packet.bytes(8)?;
        let [
            _filler,
            first,
            second,
            _character_set,
            _,
            _status,
            third,
            fourth,
            nonce_length,
        ] = packet.array()?;
        let capabilities = u32::from_le_bytes([first, second, third, fourth]);
        let _reserved = packet.bytes(10)?;
        let nonce_end = packet.bytes(usize::from(nonce_length.saturating_sub(8).max(13)))?;
        // Some versions leave out the NUL after the plugin's name.
        let plugin = packet.terminated().unwrap_or(packet.0);
        let challenge = Challenge::new(plugin, &[nonce_start, nonce_end].concat());
        (capabilities & PROTOCOL_41 != 0).then_some(Self {
            capabilities,
            is_mariadb: text(version).contains("MariaDB"),
            challenge,
        })
    }

    pub fn has_tls(&self) -> bool {
        self.capabilities & SSL != 0
    }

    fn shared_capabilities(&self, has_database: bool) -> u32 {
        let database = if has_database { CONNECT_WITH_DB } else { 0 };
        LONG_PASSWORD
            | PROTOCOL_41
            | SECURE_CONNECTION
            | database
            | (self.capabilities & (MULTI_RESULTS | PLUGIN_AUTH))
    }
}

impl Challenge {
    /// A nonce is 20 bytes, and comes with a NUL after them.
    fn new(plugin: &[u8], nonce: &[u8]) -> Self {
        Self {
            plugin: text(plugin),
            nonce: nonce[..nonce.len().min(20)].into(),
        }
    }
}

impl ServerPacket {
    pub fn parse(packet: &[u8]) -> Option<Self> {
        let mut packet = Reader(packet);
        Some(match packet.byte()? {
            // The rows affected, the last ID, the status and the warnings must follow.
            0x00 => packet.bytes(6).map(|_| Self::Ok)?,
            0x01 => Self::More(packet.0.into()),
            0xFE => Self::Switch(Challenge::new(packet.terminated()?, packet.0)),
            0xFF => {
                let code = u16::from_le_bytes(packet.array()?);
                // An SQLSTATE may come first.
                if packet.0.starts_with(b"#") {
                    packet.bytes(6)?;
                }
                Self::Error {
                    code,
                    message: text(packet.0),
                }
            }
            _ => return None,
        })
    }

    pub fn into_result(self) -> Result<(), Finding> {
        match self {
            Self::Ok => Ok(()),
            Self::Error { message, .. } => Err(not_ready(message)),
            Self::Switch(_) | Self::More(_) => Err(malformed()),
        }
    }
}

pub(super) fn malformed() -> Finding {
    wrong_protocol("MySQL")
}
