//! A JSON reader that keeps whatever it could read.
//!
//! serde_json gives all or nothing. Here a repeated key, a bad escape, an impossible number, deep nesting or a
//! sudden end costs only the value that it touches.

use std::borrow::Cow;

const MAX_DEPTH: usize = 16;

pub enum Node<'a> {
    Text(Cow<'a, str>),
    /// A number, `true`, `false`, `null`, or anything else that came without quotes.
    Word(&'a str),
    List(Vec<Node<'a>>),
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
    /// A value that was cut off, or nested too deeply.
    Lost,
}

/// The value at the start of `text`, and what follows it: `None` if the value did not reach its end.
pub fn parse(text: &str) -> (Node<'_>, Option<&str>) {
    let mut reader = Reader { rest: text, is_broken: false };
    let node = reader.value(0);
    (node, (!reader.is_broken).then_some(reader.rest))
}

struct Reader<'a> {
    rest: &'a str,
    is_broken: bool,
}

impl<'a> Reader<'a> {
    fn value(&mut self, depth: usize) -> Node<'a> {
        let node = if self.take('"') {
            self.string().map(Node::Text)
        } else if depth == MAX_DEPTH && self.rest.starts_with(['{', '[']) {
            self.skip_nested().map(|()| Node::Lost)
        } else if self.take('{') {
            Some(Node::Object(self.items('}', |reader| reader.member(depth + 1))))
        } else if self.take('[') {
            Some(Node::List(self.items(']', |reader| Some(reader.value(depth + 1)))))
        } else {
            self.word().map(Node::Word)
        };
        self.is_broken |= node.is_none();
        node.unwrap_or(Node::Lost)
    }

    fn items<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Option<T>) -> Vec<T> {
        let mut items = Vec::new();
        while !self.is_broken && !self.take(close) {
            let next = item(self);
            self.is_broken |= next.is_none() || !(self.take(',') || self.rest.starts_with(close));
            items.extend(next);
        }
        items
    }

    fn member(&mut self, depth: usize) -> Option<(Cow<'a, str>, Node<'a>)> {
        let name = self.take('"').then(|| self.string())??;
        self.take(':').then(|| (name, self.value(depth)))
    }

    /// Reads on from an opening quote. A string with a bad escape is marked as invalid UTF-8 is.
    fn string(&mut self) -> Option<Cow<'a, str>> {
        let mut is_escaped = false;
        let end = self.rest.bytes().position(|byte| {
            let closes = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            closes
        })?;
        let raw = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        if !raw.contains('\\') {
            return Some(raw.into());
        }
        let unescaped = serde_json::from_str::<String>(&format!("\"{raw}\""));
        Some(unescaped.unwrap_or_else(|_| format!("{raw}{}", char::REPLACEMENT_CHARACTER)).into())
    }

    /// A word with nothing after it may have been cut, so it does not count.
    fn word(&mut self) -> Option<&'a str> {
        let end = self.rest.find([',', '}', ']', '"']).filter(|&end| end > 0)?;
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        Some(word.trim_end())
    }

    fn skip_nested(&mut self) -> Option<()> {
        let mut open = 0_usize;
        loop {
            let (mark, rest) = self.rest[self.rest.find(['{', '[', '}', ']', '"'])?..].split_at(1);
            self.rest = rest;
            match mark {
                "\"" => drop(self.string()?),
                "{" | "[" => open += 1,
                _ if open == 1 => return Some(()),
                _ => open -= 1,
            }
        }
    }

    fn take(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }
}

impl<'a> Node<'a> {
    pub fn members(&self) -> &[(Cow<'a, str>, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    /// A list's items, or else the node itself.
    pub fn each(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// Every member of that name, the last first, since that is the one that other readers would see.
    pub fn get(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.members().iter().rev().filter(move |(key, _)| is_same_name(key, name)).map(|(_, value)| value)
    }

    /// The values at a dotted path, looking through any lists on the way.
    pub fn at(&self, path: &str) -> Vec<&Self> {
        path.split('.').fold(vec![self], |nodes, name| {
            nodes.into_iter().flat_map(|node| node.get(name)).flat_map(Self::each).collect()
        })
    }

    /// This node and all inside it, the shallowest first.
    pub fn descendants(&self) -> Vec<&Self> {
        let mut nodes = vec![self];
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            match node {
                Self::List(items) => nodes.extend(items),
                _ => nodes.extend(node.members().iter().map(|(_, value)| value)),
            }
            next += 1;
        }
        nodes
    }

    pub fn scalar(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Word(word) => Some(word),
            _ => None,
        }
    }

    /// Whether it is one of the ways in which providers write "nothing".
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Text(text) => matches!(text.trim(), "" | "null"),
            Self::Word(word) => matches!(*word, "null" | "false" | "0"),
            Self::List(items) => items.is_empty(),
            Self::Object(members) => members.is_empty(),
            Self::Lost => false,
        }
    }
}

/// `refresh_token`, `refreshToken` and `Refresh-Token` are one name.
pub fn is_same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !matches!(byte, b'_' | b'-')).map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}
