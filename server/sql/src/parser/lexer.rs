//! Cuts bytes into tokens, on demand, so that whatever follows a statement is never looked at.
//!
//! sqlparser's tokenizer wants all of its input at once and as UTF-8, and reads escapes differently from ClickHouse.
//! So comments and quoted text are cut out here, as bytes, and it is given only the short runs between them.

use sqlparser::dialect::Dialect;
pub(super) use sqlparser::tokenizer::Token as Symbol;
use sqlparser::tokenizer::Tokenizer;

use super::Literal;
use super::literal::{bits_to_bytes, number, unquote};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    /// A keyword or a name: only its place tells which.
    Word(String),
    /// A name in backquotes or double quotes.
    Quoted(String),
    /// Never negative.
    Number(Literal),
    String(Vec<u8>),
    Symbol(Symbol),
    /// Text that is no token, with what was expected in its place. It is an error only if the parser gets to it.
    Invalid(&'static str),
    /// The statement goes on past `max_query_size`.
    TooLong,
    End,
}

#[derive(Debug)]
pub(super) struct Spanned {
    pub token: Token,
    pub start: usize,
    pub end: usize,
}

#[derive(Debug)]
struct ClickHouseWords;

impl Dialect for ClickHouseWords {
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_ascii_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_ascii_alphanumeric() || character == '_' || character == '$'
    }

    /// `2024_sales` is a name. `1_000` and `0b11` then arrive as words too.
    fn supports_numeric_prefix(&self) -> bool {
        true
    }
}

pub(super) struct Lexer<'a> {
    input: &'a [u8],
    max_size: usize,
    position: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(input: &'a [u8], max_size: usize) -> Self {
        // One byte more tells a token that ends at the limit from one that goes on.
        Lexer { input: &input[..input.len().min(max_size.saturating_add(1))], max_size, position: 0 }
    }

    /// Appends at least one token.
    pub fn read(&mut self, tokens: &mut Vec<Spanned>) {
        let comments_closed = self.skip_blanks();
        let start = self.position;
        let rest = &self.input[start..];
        let (token, length) = match rest {
            _ if !comments_closed => (Token::Invalid("the end of the comment"), rest.len()),
            [] => (Token::End, 0),
            [b'\'' | b'"' | b'`', ..] => quoted(rest),
            [b'x' | b'X', b'\'', ..] => bit_string(rest, 4),
            [b'b' | b'B', b'\'', ..] => bit_string(rest, 1),
            [b'$', ..] => heredoc(rest),
            [b'.', b'_', ..] => (Token::Symbol(Symbol::Period), 1),
            [first, ..] if is_plain(*first) => return self.read_run(tokens),
            [first, ..] => (punctuation(*first), 1),
        };
        self.position += length;
        tokens.push(self.spanned(token, start, self.position));
    }

    fn spanned(&self, token: Token, start: usize, end: usize) -> Spanned {
        Spanned { token: if end > self.max_size { Token::TooLong } else { token }, start, end }
    }

    /// Skips white space and comments. False at a comment that never closes.
    fn skip_blanks(&mut self) -> bool {
        loop {
            let rest = &self.input[self.position..];
            self.position += match rest {
                [b' ' | b'\t'..=b'\r', ..] => 1,
                // A no-break space and a byte-order mark, as editors leave them.
                [0xC2, 0xA0, ..] => 2,
                [0xEF, 0xBB, 0xBF, ..] => 3,
                [b'-', b'-', ..] | [b'/', b'/', ..] | [b'#', b' ' | b'!', ..] => {
                    rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len())
                }
                [b'/', b'*', ..] => match block_comment_length(rest) {
                    Some(length) => length,
                    None => return false,
                },
                _ => return true,
            };
        }
    }

    /// Reads a run of words, numbers and operators with nothing between them.
    fn read_run(&mut self, tokens: &mut Vec<Spanned>) {
        let start = self.position;
        let rest = &self.input[start..];
        let length = (1..rest.len()).find(|&at| ends_run(rest[at - 1], &rest[at..])).unwrap_or(rest.len());
        self.position += length;
        let run = String::from_utf8_lossy(&rest[..length]);
        let Ok(found) = Tokenizer::new(&ClickHouseWords, &run).tokenize_with_location() else {
            return tokens.push(self.spanned(Token::Invalid("a name, a number or an operator"), start, self.position));
        };
        for item in found {
            // A run is one line of ASCII, so columns count bytes.
            let (from, to) = (item.span.start.column as usize - 1, item.span.end.column as usize - 1);
            tokens.push(self.spanned(classify(item.token, &run[from..to]), start + from, start + to));
        }
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn is_plain(byte: u8) -> bool {
    is_word_byte(byte) || b".+-*/%=<>!|:".contains(&byte)
}

fn ends_run(previous: u8, rest: &[u8]) -> bool {
    match rest {
        [b'-', b'-', ..] | [b'/', b'/' | b'*', ..] => true,
        [b'x' | b'X' | b'b' | b'B', b'\'', ..] | [b'$', ..] => !is_word_byte(previous),
        [first, ..] => !is_plain(*first),
        [] => true,
    }
}

fn classify(token: Symbol, text: &str) -> Token {
    let as_number = || number(text).map(Token::Number);
    let bad_number = Token::Invalid("a number");
    match token {
        Symbol::Number(..) | Symbol::HexStringLiteral(_) => as_number().unwrap_or(bad_number),
        Symbol::Word(_) if text.contains('.') => as_number().unwrap_or(bad_number),
        Symbol::Word(word) if text.as_bytes()[0].is_ascii_digit() => as_number().unwrap_or(Token::Word(word.value)),
        Symbol::Word(word) => Token::Word(word.value),
        symbol => Token::Symbol(symbol),
    }
}

fn punctuation(byte: u8) -> Token {
    Token::Symbol(match byte {
        b'(' => Symbol::LParen,
        b')' => Symbol::RParen,
        b',' => Symbol::Comma,
        b';' => Symbol::SemiColon,
        b'[' => Symbol::LBracket,
        b']' => Symbol::RBracket,
        b'{' => Symbol::LBrace,
        b'?' => Symbol::Question,
        other => Symbol::Char(char::from(other)),
    })
}

/// Comments nest.
fn block_comment_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match text.get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Some(at)
}

fn quoted(text: &[u8]) -> (Token, usize) {
    let Some((bytes, length)) = unquote(text) else {
        return (Token::Invalid("a closing quote"), text.len());
    };
    if text[0] == b'\'' {
        return (Token::String(bytes), length);
    }
    let name = String::from_utf8(bytes).ok().filter(|name| !name.is_empty());
    (name.map_or(Token::Invalid("a name that is UTF-8 and not empty"), Token::Quoted), length)
}

/// `x'41'` and `b'01000001'`.
fn bit_string(text: &[u8], bits_per_digit: usize) -> (Token, usize) {
    let Some(digits) = text[2..].iter().position(|&byte| byte == b'\'') else {
        return (Token::Invalid("a closing quote"), text.len());
    };
    let bytes = bits_to_bytes(&text[2..2 + digits], bits_per_digit);
    (bytes.map_or(Token::Invalid("only digits between the quotes"), Token::String), digits + 3)
}

/// `$tag$any text$tag$`.
fn heredoc(text: &[u8]) -> (Token, usize) {
    let tag_length = text[1..].iter().take_while(|&&byte| is_word_byte(byte)).count();
    if text.get(tag_length + 1) != Some(&b'$') {
        return (punctuation(b'$'), 1);
    }
    let (fence, body) = text.split_at(tag_length + 2);
    match (0..body.len()).find(|&at| body[at] == b'$' && body[at..].starts_with(fence)) {
        Some(length) => (Token::String(body[..length].to_vec()), length + 2 * fence.len()),
        None => (Token::Invalid("the end of the string"), text.len()),
    }
}
