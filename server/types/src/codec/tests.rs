use std::io::BufReader;

use super::*;
use crate::{
    Code, Column, Value, array_from_values,
    frame::{FrameReader, Method, write_frame},
    testing::{hex, random_batch},
};

fn encoded(data_type: &DataType, array: &dyn Array) -> Vec<Vec<u8>> {
    let mut streams = vec![Vec::new(); stream_suffixes(data_type).len()];
    encode(data_type, array, &mut streams).unwrap();
    streams
}

#[test]
fn streams_are_clickhouses() {
    let data_type = DataType::String.nullable();
    let array = array_from_values(&data_type, &["Lisa".into(), Value::Null, "Tom".into()]).unwrap();
    assert_eq!(stream_suffixes(&data_type), [".null", ""]);
    assert_eq!(encoded(&data_type, &array), [hex("000100"), hex("044c697361 00 03546f6d")]);
}

#[test]
fn columns_read_back_however_frames_and_reads_are_cut() {
    let mut random = fastrand::Rng::with_seed(3);
    let (columns, batch) = random_batch(3, 300);
    for (Column { data_type, .. }, array) in columns.iter().zip(batch.slice(3, 290).columns()) {
        for (frame_bytes, method) in [(7, Method::None), (200, Method::Lz4), (1 << 20, Method::Lz4)] {
            let files = encoded(data_type, array).into_iter().map(|stream| {
                let mut file = Vec::new();
                stream.chunks(frame_bytes).for_each(|data| write_frame(&mut file, method, data));
                FrameReader::new(BufReader::with_capacity(500, std::io::Cursor::new(file)))
            });
            let mut readers: Vec<_> = files.collect();
            let mut row = 0;
            while row < array.len() {
                let rows = random.usize(..100).min(array.len() - row);
                let decoded = decode(data_type, rows, &mut readers).unwrap();
                decoded.to_data().validate_full().unwrap();
                assert_eq!(&decoded, &array.slice(row, rows), "{data_type}");
                row += rows;
            }
            assert_eq!(decode(data_type, 1, &mut readers).unwrap_err().code, Code::CANNOT_READ_ALL_DATA);
        }
    }
}

#[test]
fn very_long_strings_read_back_and_impossible_lengths_are_refused() {
    let array = array_from_values(&DataType::String, &[vec![7; 20_000].into(), "x".into()]).unwrap();
    let read = |rows, stream: Vec<u8>| decode(&DataType::String, rows, &mut [Buffer::from(stream)]);
    assert_eq!(&read(2, encoded(&DataType::String, &array).remove(0)).unwrap(), &array);
    assert_eq!(read(1, hex("ffffffffff01")).unwrap_err().code, Code::TOO_LARGE_STRING_SIZE);
}
