//! Makes requests and checks the bytes of their answers.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::plan::GREETING;

/// One connection's conversation. A wrong answer is an error that ends the measurement.
pub trait Codec {
    /// Appends a request that was due at the given time.
    fn request(&mut self, due: Instant, output: &mut Vec<u8>);

    /// Takes received bytes, and pushes the due time of each request that they complete.
    fn receive(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        answered: &mut Vec<Instant>,
    ) -> Result<()>;

    /// The due times of the requests that have no answer yet.
    fn outstanding(&self) -> Vec<Instant>;
}

/// Expects its own bytes back. No two requests are alike, so a stale or misdirected echo shows.
pub struct Echo {
    payload: Vec<u8>,
    serial: u64,
    matched: usize,
    due: Option<Instant>,
}

impl Echo {
    pub fn new(length: usize, mark: u8, connection: usize) -> Self {
        // The period is prime, so that frames and buffers that change places differ.
        let mut payload: Vec<u8> = (0..length).map(|index| (index % 251) as u8).collect();
        payload[0] = mark;
        Self {
            payload,
            serial: (connection as u64) << 32,
            matched: 0,
            due: None,
        }
    }
}

impl Codec for Echo {
    fn request(&mut self, due: Instant, output: &mut Vec<u8>) {
        self.serial += 1;
        let tail = self
            .payload
            .last_chunk_mut()
            .expect("a request is at least a frame long");
        *tail = self.serial.to_be_bytes();
        output.extend_from_slice(&self.payload);
        (self.matched, self.due) = (0, Some(due));
    }

    fn receive(
        &mut self,
        input: &[u8],
        _: &mut Vec<u8>,
        answered: &mut Vec<Instant>,
    ) -> Result<()> {
        let expected = self.due.is_some() && self.payload[self.matched..].starts_with(input);
        ensure!(expected, "the server echoed bytes that were not sent");
        self.matched += input.len();
        answered.extend(self.due.take_if(|_| self.matched == self.payload.len()));
        Ok(())
    }

    fn outstanding(&self) -> Vec<Instant> {
        self.due.into_iter().collect()
    }
}

/// HTTP/1.1 with keep-alive, one request at a time.
#[derive(Default)]
pub struct Http1 {
    response: Vec<u8>,
    due: Option<Instant>,
}

impl Codec for Http1 {
    fn request(&mut self, due: Instant, output: &mut Vec<u8>) {
        output.extend_from_slice(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
        self.due = Some(due);
    }

    fn receive(
        &mut self,
        input: &[u8],
        _: &mut Vec<u8>,
        answered: &mut Vec<Instant>,
    ) -> Result<()> {
        self.response.extend_from_slice(input);
        let mut headers = [httparse::EMPTY_HEADER; 8];
        let mut head = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(length) = head.parse(&self.response)? else {
            return Ok(());
        };
        ensure!(
            head.code == Some(200),
            "the server answered with status {}",
            head.code.unwrap_or(0)
        );
        let body = &self.response[length..];
        ensure!(
            GREETING.as_bytes().starts_with(body),
            "the server answered with a wrong body"
        );
        if body.len() == GREETING.len() {
            answered.push(
                self.due
                    .take()
                    .context("the server answered a request twice")?,
            );
            self.response.clear();
        }
        Ok(())
    }

    fn outstanding(&self) -> Vec<Instant> {
        self.due.into_iter().collect()
    }
}
