//! Parses the metadata of CTF 1.8, whose language is TSDL. This file has the outermost blocks: `trace`,
//! `env`, `clock`, `stream` and `event`.

mod declarations;
mod tokens;

use super::{Clock, EventClass, Metadata, NANOSECONDS, ParseError, StreamClass, Type};
use declarations::{Declarator, Parser};
use std::collections::HashMap;
use std::num::NonZeroU64;
use std::rc::Rc;
use std::str::FromStr;
use tokens::{Parsed, Token};

const KEYWORDS: [&str; 6] = ["trace", "env", "clock", "stream", "event", "callsite"];

#[derive(Default)]
struct Block {
    /// Each attribute's value, with its offset in the text.
    values: HashMap<String, (String, usize)>,
    types: HashMap<String, Rc<Type>>,
}

/// Fills in `metadata`. After an error, that holds the whole blocks that came before it.
pub fn parse(text: &[u8], metadata: &mut Metadata) -> Parsed<()> {
    let mut parser = Parser::new(text);
    while parser.tokens.current != Token::End {
        let offset = parser.tokens.offset();
        if let Some(keyword) = KEYWORDS.into_iter().find(|keyword| parser.tokens.eat(keyword)) {
            Block::parse(&mut parser)?.add_to(metadata, keyword, offset)?;
        } else if !parser.alias()? {
            // As in C, one declaration may define several types.
            parser.specifier(Declarator::Absent)?;
            while parser.is_at_compound() {
                parser.specifier(Declarator::Absent)?;
            }
        }
        parser.tokens.expect(";")?;
    }
    metadata.is_big_endian.map(drop).ok_or_else(|| parser.tokens.expected("a `trace` block"))
}

impl Block {
    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let mut block = Self::default();
        parser.braces(|parser| {
            let key = parser.tokens.name()?;
            if parser.tokens.eat(":=") {
                block.types.insert(key, parser.specifier(Declarator::Absent)?);
            } else {
                parser.tokens.expect("=")?;
                let offset = parser.tokens.offset();
                block.values.insert(key, (parser.tokens.value()?, offset));
            }
            Ok(())
        })?;
        Ok(block)
    }

    fn get<T: FromStr>(&self, key: &str) -> Parsed<Option<T>> {
        let parse = |&(ref value, offset): &(String, usize)| {
            let bad = |_| ParseError { offset, message: format!("`{key}` cannot be {value}") };
            value.parse().map_err(bad)
        };
        self.values.get(key).map(parse).transpose()
    }

    fn add_to(mut self, metadata: &mut Metadata, keyword: &str, offset: usize) -> Parsed<()> {
        let error = |message: &str| ParseError { offset, message: message.into() };
        match keyword {
            "trace" => {
                if self.get::<u64>("major")?.is_some_and(|major| major > 1) {
                    return Err(error("metadata in this language has to be of CTF 1.8"));
                }
                metadata.is_big_endian = match self.get::<String>("byte_order")?.as_deref() {
                    Some("le") => Some(false),
                    Some("be" | "network") => Some(true),
                    _ => return Err(error("the trace needs a `byte_order` of `le` or `be`")),
                };
                metadata.uuid = self.get("uuid")?;
                metadata.packet_header = self.types.remove("packet.header");
            }
            "env" => {
                let entries = self.values.into_iter().map(|(key, (value, _))| (key, value));
                metadata.environment.extend(entries);
            }
            "clock" => {
                let usual = const { NonZeroU64::new(NANOSECONDS).unwrap() };
                let frequency = self.get("freq")?.unwrap_or(usual);
                let seconds = self.get("offset_s")?.unwrap_or(0);
                let clock = Clock::new(frequency, seconds, self.get("offset")?.unwrap_or(0));
                metadata
                    .clocks
                    .insert(self.get::<String>("name")?.unwrap_or_default().into(), clock);
            }
            "stream" => {
                let packet_context = self.types.remove("packet.context");
                let event_header = self.types.remove("event.header");
                let mut timed = event_header.iter().chain(&packet_context);
                metadata.streams.push(StreamClass {
                    id: self.get("id")?.unwrap_or(0),
                    clock: timed.find_map(|declared| declared.clock.clone()),
                    packet_context,
                    event_header,
                    event_context: self.types.remove("event.context"),
                });
            }
            "event" => metadata.events.push(EventClass {
                name: self.get("name")?.ok_or_else(|| error("the event has no `name`"))?,
                id: self.get("id")?.unwrap_or(0),
                stream: self.get("stream_id")?.unwrap_or(0),
                level: self.get("loglevel")?,
                context: self.types.remove("context"),
                payload: self.types.remove("fields"),
            }),
            _ => {}
        }
        Ok(())
    }
}
