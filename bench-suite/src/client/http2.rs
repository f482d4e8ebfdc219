//! Just enough HTTP/2 to send one fixed request, plain or gRPC, on many streams. The libraries
//! that speak the rest of it need one of the runtimes under test.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::codec::Codec;
use crate::plan::GREETING;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const HEADER: usize = 9;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GO_AWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;

const END_STREAM: u8 = 1;
const ACKNOWLEDGE: u8 = 1;
const END_HEADERS: u8 = 4;

/// Header blocks in HPACK, from its static table and unindexed literals. The GET has a user agent,
/// as real clients' requests and h2load's have.
const GET: &[u8] = b"\x82\x86\x84\x01\x09localhost\x0f\x2b\x0bbench-suite";
const CALL: &[u8] =
    b"\x83\x86\x04\x14/bench.Greeter/Greet\x01\x09localhost\x0f\x10\x10application/grpc\x00\x02te\x08trailers";
const STATUS_200: u8 = 0x88;

/// Received bytes after which the connection's window is topped up.
const WINDOW_STEP: usize = 16 * 1024;

pub struct Http2 {
    grpc: bool,
    /// The expected answer, and for gRPC also the request.
    body: Vec<u8>,
    next_stream: u32,
    streams: BTreeMap<u32, Stream>,
    input: Vec<u8>,
    window_used: usize,
}

struct Stream {
    due: Instant,
    has_status: bool,
    matched: usize,
}

impl Http2 {
    pub fn new(grpc: bool) -> Self {
        let length = GREETING.len() as u8;
        // An uncompressed gRPC message whose first field is the greeting.
        let prefix: &[u8] = if grpc {
            &[0, 0, 0, 0, length + 2, 0x0a, length]
        } else {
            &[]
        };
        let body = [prefix, GREETING.as_bytes()].concat();
        Self {
            grpc,
            body,
            next_stream: 1,
            streams: BTreeMap::new(),
            input: Vec::new(),
            window_used: 0,
        }
    }

    /// Handles one whole frame, and returns the due time of the request that it completes.
    fn handle(&mut self, frame: &[u8], output: &mut Vec<u8>) -> Result<Option<Instant>> {
        let (kind, flags, payload) = (frame[3], frame[4], &frame[HEADER..]);
        let id = u32::from_be_bytes([frame[5], frame[6], frame[7], frame[8]]);
        match kind {
            DATA | HEADERS => {
                let stream = self
                    .streams
                    .get_mut(&id)
                    .context("the server answered on an unknown stream")?;
                if kind == DATA {
                    ensure!(
                        self.body[stream.matched..].starts_with(payload),
                        "the server answered with a wrong body"
                    );
                    stream.matched += payload.len();
                    self.window_used += payload.len();
                } else if !std::mem::replace(&mut stream.has_status, true) {
                    ensure!(
                        payload.first() == Some(&STATUS_200),
                        "the server's status was not 200"
                    );
                }
                if flags & END_STREAM != 0 {
                    ensure!(
                        stream.matched == self.body.len(),
                        "the server's answer was cut short"
                    );
                    return Ok(self.streams.remove(&id).map(|stream| stream.due));
                }
            }
            SETTINGS if flags & ACKNOWLEDGE == 0 => put(output, SETTINGS, ACKNOWLEDGE, 0, &[]),
            PING if flags & ACKNOWLEDGE == 0 => put(output, PING, ACKNOWLEDGE, 0, payload),
            RESET if self.streams.contains_key(&id) => bail!("the server reset a stream"),
            GO_AWAY => bail!("the server ended the HTTP/2 connection"),
            // The requests in flight are far too small to fill the server's window.
            _ => {}
        }
        Ok(None)
    }
}

impl Codec for Http2 {
    fn request(&mut self, due: Instant, output: &mut Vec<u8>) {
        let id = self.next_stream;
        self.next_stream += 2;
        if id == 1 {
            output.extend_from_slice(PREFACE);
            put(output, SETTINGS, 0, 0, &[]);
        }
        if self.window_used >= WINDOW_STEP {
            let used = std::mem::take(&mut self.window_used) as u32;
            put(output, WINDOW_UPDATE, 0, 0, &used.to_be_bytes());
        }
        if self.grpc {
            put(output, HEADERS, END_HEADERS, id, CALL);
            put(output, DATA, END_STREAM, id, &self.body);
        } else {
            put(output, HEADERS, END_HEADERS | END_STREAM, id, GET);
        }
        self.streams.insert(
            id,
            Stream {
                due,
                has_status: false,
                matched: 0,
            },
        );
    }

    fn receive(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        answered: &mut Vec<Instant>,
    ) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.input);
        buffer.extend_from_slice(input);
        let mut used = 0;
        while let [high, middle, low, ..] = buffer[used..]
            && let length = HEADER + u32::from_be_bytes([0, high, middle, low]) as usize
            && let Some(frame) = buffer.get(used..used + length)
        {
            answered.extend(self.handle(frame, output)?);
            used += length;
        }
        buffer.drain(..used);
        self.input = buffer;
        Ok(())
    }

    fn outstanding(&self) -> Vec<Instant> {
        self.streams.values().map(|stream| stream.due).collect()
    }
}

fn put(output: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    output.extend_from_slice(&(payload.len() as u32).to_be_bytes()[1..]);
    output.extend_from_slice(&[kind, flags]);
    output.extend_from_slice(&stream.to_be_bytes());
    output.extend_from_slice(payload);
}
