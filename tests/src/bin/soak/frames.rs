//! Checksummed frames. Both ends derive them from one seed, so each knows what must come next.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::time::Duration;

use fastrand::Rng;
use tokio_bridge::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio_bridge::time::sleep;

use crate::tally::{Event, Tally};

/// Several times what the socket buffers hold.
pub const LARGE: usize = 96 * 1024;
pub const SMALL: usize = 2 * 1024;

/// One direction of one connection.
pub struct Frames {
    rng: Rng,
    tally: &'static Tally,
}

impl Frames {
    pub fn new(seed: u64, tally: &'static Tally) -> Self {
        let rng = Rng::with_seed(seed);
        Self { rng, tally }
    }

    /// The checksum and the payload of the next frame, which is at most `size` long.
    fn next(&mut self, size: usize) -> (u32, Vec<u8>) {
        let mut payload = vec![0; self.rng.usize(size / 2..=size)];
        self.rng.fill(&mut payload);
        (crc32fast::hash(&payload), payload)
    }

    /// Writes in two parts, which leave together under `TOKIO_BRIDGE_BATCH_WRITES=1`.
    pub async fn send(
        &mut self,
        writer: &mut (impl AsyncWrite + Unpin),
        size: usize,
    ) -> io::Result<()> {
        let (checksum, payload) = self.next(size);
        for mut rest in [&checksum.to_be_bytes()[..], &payload] {
            while !rest.is_empty() {
                let write = poll_fn(|cx| {
                    let polled = Pin::new(&mut *writer).poll_write(cx, rest);
                    if polled.is_pending() {
                        self.tally.note(Event::WriteWaited);
                    }
                    polled
                });
                rest = &rest[write.await?..];
            }
        }
        Ok(())
    }

    /// Reads the next frame, slowly if it is large, and panics if any byte is wrong.
    pub async fn receive(
        &mut self,
        reader: &mut (impl AsyncRead + Unpin),
        size: usize,
    ) -> io::Result<()> {
        let checksum = reader.read_u32().await?;
        let (expected, mut payload) = self.next(size);
        assert_eq!(checksum, expected, "a frame is lost or out of order");
        payload.fill(0);
        for (index, part) in payload.chunks_mut(LARGE / 8).enumerate() {
            if index > 0 {
                sleep(Duration::from_millis(40)).await;
                self.tally.note(Event::SlowRead);
            }
            reader.read_exact(part).await?;
        }
        assert_eq!(crc32fast::hash(&payload), checksum, "a frame is corrupt");
        self.tally.note(Event::Frames);
        self.tally.add(Event::Bytes, payload.len() as u64);
        Ok(())
    }
}
