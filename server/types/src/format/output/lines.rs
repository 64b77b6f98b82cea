//! The formats that write row after row, and differ only in punctuation and in how they quote.

use arrow::array::RecordBatch;

use super::{Writer, cell::Style};
use crate::{
    Column,
    format::{FormatSettings, Header},
};

pub(super) struct Lines {
    style: Style,
    header: Header,
    /// What comes before each column's value.
    prefixes: Vec<Vec<u8>>,
    row_end: &'static [u8],
    between_rows: Option<u8>,
    has_rows: bool,
    settings: FormatSettings,
}

impl Lines {
    pub fn csv(header: Header, columns: &[Column], settings: &FormatSettings) -> Self {
        let end = line_end(settings.output_format_csv_crlf_end_of_line);
        Self { header, ..Self::new(Style::Csv, b"", settings.format_csv_delimiter, end, columns, settings) }
    }

    pub fn tab_separated(header: Header, columns: &[Column], settings: &FormatSettings) -> Self {
        let end = line_end(settings.output_format_tsv_crlf_end_of_line);
        Self { header, ..Self::new(Style::Escaped, b"", b'\t', end, columns, settings) }
    }

    pub fn json(columns: &[Column], settings: &FormatSettings) -> Self {
        let mut lines = Self::new(Style::Json, b"{", b',', b"}\n", columns, settings);
        for (prefix, column) in lines.prefixes.iter_mut().zip(columns) {
            Style::Json.write_string(prefix, column.name.as_bytes(), settings);
            prefix.push(b':');
        }
        lines
    }

    pub fn values(columns: &[Column], settings: &FormatSettings) -> Self {
        Self { between_rows: Some(b','), ..Self::new(Style::Sql, b"(", b',', b")", columns, settings) }
    }

    fn new(
        style: Style,
        row_start: &[u8],
        delimiter: u8,
        row_end: &'static [u8],
        columns: &[Column],
        settings: &FormatSettings,
    ) -> Self {
        let prefixes = (0..columns.len()).map(|index| if index == 0 { row_start.to_vec() } else { vec![delimiter] });
        let (prefixes, settings) = (prefixes.collect(), settings.clone());
        Self { style, header: Header::None, prefixes, row_end, between_rows: None, has_rows: false, settings }
    }

    fn write_header(&self, out: &mut Vec<u8>, fields: impl Iterator<Item = impl AsRef<[u8]>>) {
        for (prefix, field) in self.prefixes.iter().zip(fields) {
            out.extend_from_slice(prefix);
            self.style.write_string(out, field.as_ref(), &self.settings);
        }
        out.extend_from_slice(self.row_end);
    }
}

fn line_end(crlf: bool) -> &'static [u8] {
    if crlf { b"\r\n" } else { b"\n" }
}

/// Spares the usual single byte a call to `memcpy`.
#[inline(always)]
fn punctuate(out: &mut Vec<u8>, punctuation: &[u8]) {
    match *punctuation {
        [] => {}
        [byte] => out.push(byte),
        _ => out.extend_from_slice(punctuation),
    }
}

impl Writer for Lines {
    fn start(&mut self, columns: &[Column], out: &mut Vec<u8>) {
        if self.header != Header::None {
            self.write_header(out, columns.iter().map(|column| &column.name));
        }
        if self.header == Header::NamesAndTypes {
            self.write_header(out, columns.iter().map(|column| column.data_type.to_string()));
        }
    }

    fn write(&mut self, columns: &[Column], batch: &RecordBatch, out: &mut Vec<u8>) {
        let arrays = columns.iter().zip(batch.columns());
        let writers: Vec<_> = arrays
            .map(|(column, array)| self.style.writer(&column.data_type, array.as_ref(), &self.settings))
            .collect();
        for row in 0..batch.num_rows() {
            if let Some(separator) = self.between_rows
                && std::mem::replace(&mut self.has_rows, true)
            {
                out.push(separator);
            }
            for (prefix, write) in self.prefixes.iter().zip(&writers) {
                punctuate(out, prefix);
                write(out, row);
            }
            punctuate(out, self.row_end);
        }
    }
}
