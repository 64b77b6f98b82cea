//! Stored bytes on their way out: unchanged into a pipe or file, and made harmless for a terminal.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

pub struct Output {
    writer: BufWriter<Stdout>,
    is_terminal: bool,
    /// Whether a newline follows each value, to keep it apart from the next command's output.
    separates_values: bool,
}

impl Output {
    pub fn for_one_command() -> Output {
        let is_terminal = io::stdout().is_terminal();
        Output { writer: BufWriter::new(io::stdout()), is_terminal, separates_values: false }
    }

    pub fn for_lines() -> Output {
        Output { separates_values: true, ..Output::for_one_command() }
    }

    pub fn line(&mut self, text: &str) -> io::Result<()> {
        if self.is_terminal {
            return writeln!(self.writer, "{}", printable(text.as_bytes()));
        }
        writeln!(self.writer, "{text}")
    }

    pub fn value(&mut self, data: &[u8]) -> io::Result<()> {
        if self.is_terminal {
            return writeln!(self.writer, "{}", printable(data.strip_suffix(b"\n").unwrap_or(data)));
        }
        self.writer.write_all(data)?;
        self.writer.write_all(if self.separates_values { b"\n" } else { b"" })
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

pub fn complain(message: &str) {
    eprintln!("{}", printable(message.as_bytes()));
}

/// Spells out bytes that are not UTF-8, and characters that steer a terminal, other than newline and tab.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\n' | '\t' => text.push(character),
                _ if character.is_ascii_control() => text += &format!("\\x{:02x}", u32::from(character)),
                _ if character.is_control() || reorders_text(character) => text.extend(character.escape_unicode()),
                _ => text.push(character),
            }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Unicode's Bidi_Control property.
fn reorders_text(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
