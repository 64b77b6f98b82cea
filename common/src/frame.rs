//! Messages between peers. A frame is its payload's length and CRC-32, both little-endian u32, then the payload.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::codec;
use crate::net::{ReadHalf, WriteHalf};

/// Anything larger (a snapshot, a part) travels in pieces.
pub const FRAME_SIZE_MAX: usize = 64 << 20;

const HEADER_SIZE: usize = 8;
const READ_SIZE_MIN: usize = 4 << 10;
const READ_BUFFER_SIZE: usize = 64 << 10;

pub struct FrameReader {
    reader: ReadHalf,
    buffer: BytesMut,
}

impl FrameReader {
    pub fn new(reader: ReadHalf) -> Self {
        Self { reader, buffer: BytesMut::new() }
    }

    /// The next message. A closed connection is `UnexpectedEof`. Cancel-safe.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(codec::decode(&self.receive_bytes().await?)?)
    }

    /// The next frame's payload. Cancel-safe.
    pub async fn receive_bytes(&mut self) -> io::Result<Bytes> {
        loop {
            if let Some(payload) = self.buffered()? {
                return Ok(payload);
            }
            // The buffer grows with what arrives, not with what a header promises.
            if self.buffer.capacity() - self.buffer.len() < READ_SIZE_MIN {
                self.buffer.reserve(READ_BUFFER_SIZE.max(self.buffer.len()));
            }
            if self.reader.read_buf(&mut self.buffer).await? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed the connection"));
            }
        }
    }

    /// The next frame's payload if it has already arrived, for handling a burst as one batch.
    pub fn buffered(&mut self) -> io::Result<Option<Bytes>> {
        let Some(mut header) = self.buffer.get(..HEADER_SIZE) else { return Ok(None) };
        let (size, checksum) = (header.get_u32_le() as usize, header.get_u32_le());
        check_size(size)?;
        if self.buffer.len() < HEADER_SIZE + size {
            return Ok(None);
        }
        self.buffer.advance(HEADER_SIZE);
        let payload = self.buffer.split_to(size).freeze();
        if crc32fast::hash(&payload) != checksum {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a frame fails its checksum"));
        }
        Ok(Some(payload))
    }
}

/// Frames are queued in memory and leave together on [`flush`](Self::flush).
pub struct FrameWriter {
    writer: WriteHalf,
    buffer: Vec<u8>,
    /// How much of `buffer` has left, so that a cancelled flush resumes in the right place.
    written: usize,
}

impl FrameWriter {
    pub fn new(writer: WriteHalf) -> Self {
        Self { writer, buffer: Vec::new(), written: 0 }
    }

    pub fn queue<T: Serialize + ?Sized>(&mut self, message: &T) -> io::Result<()> {
        self.queue_with(|buffer| codec::encode_into(message, buffer))
    }

    pub fn queue_bytes(&mut self, payload: &[u8]) -> io::Result<()> {
        self.queue_with(|buffer| buffer.extend_from_slice(payload))
    }

    /// Queues a frame whose payload `fill` appends to the buffer.
    pub fn queue_with(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(&[0; HEADER_SIZE]);
        fill(&mut self.buffer);
        let (header, payload) = self.buffer[start..].split_at_mut(HEADER_SIZE);
        header[..4].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        check_size(payload.len()).inspect_err(|_| self.buffer.truncate(start))
    }

    pub fn queued_size(&self) -> usize {
        self.buffer.len() - self.written
    }

    /// Cancel-safe.
    pub async fn flush(&mut self) -> io::Result<()> {
        while self.written < self.buffer.len() {
            match self.writer.write(&self.buffer[self.written..]).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                size => self.written += size,
            }
        }
        self.buffer.clear();
        self.written = 0;
        self.writer.flush().await
    }

    pub async fn send<T: Serialize + ?Sized>(&mut self, message: &T) -> io::Result<()> {
        self.queue(message)?;
        self.flush().await
    }
}

fn check_size(size: usize) -> io::Result<()> {
    if size > FRAME_SIZE_MAX {
        let message = format!("a frame of {size} bytes is over the limit of {FRAME_SIZE_MAX}");
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reader_of(bytes: &[u8]) -> FrameReader {
        FrameReader::new(Box::new(io::Cursor::new(bytes.to_vec())))
    }

    #[tokio::test]
    async fn frames_cross_a_narrow_pipe_whole_and_in_order() {
        let (near, far) = tokio::io::duplex(7);
        let (mut writer, mut reader) = (FrameWriter::new(Box::new(near)), FrameReader::new(Box::new(far)));
        writer.queue("first").unwrap();
        writer.queue_bytes(&[]).unwrap();
        writer.queue_bytes(&[9; 1000]).unwrap();
        tokio::spawn(async move { writer.flush().await });
        assert_eq!(reader.receive::<String>().await.unwrap(), "first");
        assert!(reader.receive_bytes().await.unwrap().is_empty());
        assert_eq!(reader.receive_bytes().await.unwrap(), [9; 1000].as_slice());
        assert_eq!(reader.receive_bytes().await.unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }

    #[tokio::test]
    async fn damaged_and_oversized_frames_are_refused() {
        let damaged = reader_of(&[1, 0, 0, 0, 0, 0, 0, 0, 42]).receive_bytes().await.unwrap_err();
        assert!(damaged.to_string().contains("checksum"), "{damaged}");
        let oversized = reader_of(&[255, 255, 255, 255, 0, 0, 0, 0]).receive_bytes().await.unwrap_err();
        assert!(oversized.to_string().contains("over the limit"), "{oversized}");
    }
}
