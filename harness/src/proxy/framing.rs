//! How a watch's events are laid out: where each ends, however the stream is cut into chunks.

use std::convert::Infallible;

use minicbor::{Decoder, Encoder, encode};
use serde_json::{Value, json};

use crate::model::{Json, protobuf};

const LENGTH_BYTES: usize = 4;

pub(super) enum Framing {
    /// JSON, an event a line.
    Lines,
    /// Protobuf, each event after its length.
    Lengths {
        /// As much of the next length as has come.
        length: Vec<u8>,
        bytes_left: usize,
    },
    /// CBOR, whose items mark their own ends. It holds the start of the next one.
    Items(Vec<u8>),
}

impl Framing {
    pub fn of(content_type: &[u8]) -> Self {
        if content_type.starts_with(b"application/vnd.kubernetes.protobuf") {
            Self::Lengths {
                length: Vec::new(),
                bytes_left: 0,
            }
        } else if content_type.starts_with(b"application/cbor") {
            Self::Items(Vec::new())
        } else {
            Self::Lines
        }
    }

    /// The offsets in `chunk` just past each event that ends in it. It must see every chunk.
    pub fn event_ends(&mut self, chunk: &[u8]) -> Vec<usize> {
        match self {
            Self::Lines => (1..=chunk.len())
                .filter(|end| chunk[end - 1] == b'\n')
                .collect(),
            Self::Lengths { length, bytes_left } => by_lengths(length, bytes_left, chunk),
            Self::Items(unfinished) => by_items(unfinished, chunk),
        }
    }

    /// The last event of a watch that fails with this Status.
    pub fn error_event(&self, status: &Value) -> Vec<u8> {
        let event = json!({"type": "ERROR", "object": status});
        match self {
            Self::Lines => format!("{event}\n").into_bytes(),
            Self::Lengths { .. } => {
                let event = protobuf::error_event(status);
                [&(event.len() as u32).to_be_bytes(), &event[..]].concat()
            }
            Self::Items(_) => {
                let mut encoder = Encoder::new(Vec::new());
                // Writing to memory cannot fail.
                write_cbor(&mut encoder, &event).ok();
                encoder.into_writer()
            }
        }
    }
}

/// Only maps, texts and whole numbers.
fn write_cbor(
    encoder: &mut Encoder<Vec<u8>>,
    value: &Value,
) -> Result<(), encode::Error<Infallible>> {
    if let Some(entries) = value.as_object() {
        encoder.map(entries.len() as u64)?;
        return entries
            .iter()
            .try_for_each(|(key, value)| write_cbor(encoder.str(key)?, value));
    }
    match value.as_u64() {
        Some(number) => encoder.u64(number)?.ok(),
        None => encoder.str(value.text())?.ok(),
    }
}

fn by_lengths(length: &mut Vec<u8>, bytes_left: &mut usize, chunk: &[u8]) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut offset = 0;
    while offset < chunk.len() {
        if *bytes_left == 0 {
            length.push(chunk[offset]);
            offset += 1;
            if let Ok(whole) = <[u8; LENGTH_BYTES]>::try_from(&length[..]) {
                *bytes_left = u32::from_be_bytes(whole) as usize;
                length.clear();
            }
            continue;
        }
        let passing = (*bytes_left).min(chunk.len() - offset);
        offset += passing;
        *bytes_left -= passing;
        if *bytes_left == 0 {
            ends.push(offset);
        }
    }
    ends
}

fn by_items(unfinished: &mut Vec<u8>, chunk: &[u8]) -> Vec<usize> {
    let earlier = unfinished.len();
    unfinished.extend(chunk);
    let mut decoder = Decoder::new(unfinished);
    let mut ends = Vec::new();
    while decoder.skip().is_ok() {
        ends.push(decoder.position() - earlier);
    }
    if let Some(last) = ends.last() {
        unfinished.drain(..earlier + last);
    }
    ends
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TYPES: [&str; 3] = [
        "application/json",
        "application/vnd.kubernetes.protobuf;stream=watch",
        "application/cbor-seq",
    ];

    fn event(content_type: &str, text: &str) -> Vec<u8> {
        let length = text.len() as u32;
        match Framing::of(content_type.as_bytes()) {
            Framing::Lines => format!("{text:?}\n").into_bytes(),
            Framing::Lengths { .. } => [&length.to_be_bytes(), text.as_bytes()].concat(),
            // The tag that marks CBOR, and then a list of one text.
            Framing::Items(_) => {
                let head = [0xd9, 0xd9, 0xf7, 0x81, 0x7a];
                [&head[..], &length.to_be_bytes(), text.as_bytes()].concat()
            }
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn events_end_where_they_do_however_they_arrive(
            content_type in prop::sample::select(&TYPES[..]),
            texts in prop::collection::vec("[a\n\0]{1,300}", 1..5),
            chunk_size in 1..700usize,
        ) {
            let mut stream = Vec::new();
            let mut expected = Vec::new();
            for text in texts {
                stream.extend(event(content_type, &text));
                expected.push(stream.len());
            }
            let mut framing = Framing::of(content_type.as_bytes());
            let mut found = Vec::new();
            for (index, chunk) in stream.chunks(chunk_size).enumerate() {
                found.extend(framing.event_ends(chunk).iter().map(|end| index * chunk_size + end));
            }
            prop_assert_eq!(found, expected);
        }
    }
}
