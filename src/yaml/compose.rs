//! Builds a document from the parser's events: aliases, merges, repeated keys and the limits on them.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Tag};

use super::{Field, Mapping, Value, Yaml, scalar};
use crate::data::Data;
use crate::error::{Error, Location, Result};

/// The deepest nesting, aliases followed. Everything that walks a document recurses this far.
const DEEPEST: usize = 100;
/// The most values that a document's aliases may stand for. Text counts as one more value every `BYTES_A_VALUE`.
const MOST_ALIASED: usize = 200_000;
const BYTES_A_VALUE: usize = 64;
/// Each comment that touches its value costs one more pass over the file.
const MOST_TOUCHING_COMMENTS: usize = 50;

/// One document; null if the text holds none. `file` names it in errors.
pub fn parse(text: &str, file: &str) -> Result<Yaml> {
    parse_strictly(text, file, &mut Vec::new())
}

/// The same, but adds to `refusals` what YAML's specification allows and PyYAML does not.
pub fn parse_strictly(text: &str, file: &str, refusals: &mut Vec<Error>) -> Result<Yaml> {
    let mut text = Cow::Borrowed(text);
    let mut mended = 0;
    loop {
        let mut composer = Composer::default();
        let fault = match composer.compose(&text) {
            Ok(document) => {
                for (line, error) in composer.refusals {
                    refusals.push(error.at(&Location::new(file, line)));
                }
                return Ok(document);
            }
            Err(Fault::Content(line, error)) => return Err(error.at(&Location::new(file, line))),
            Err(Fault::Syntax(fault)) => fault,
        };
        // PyYAML lets a comment touch a closing bracket or quote, where the specification wants a space.
        let touching = fault.marker().byte_offset().filter(|&offset| {
            text.split_at_checked(offset)
                .is_some_and(|(before, after)| {
                    after.starts_with('#') && before.ends_with([']', '}', '"', '\'', ','])
                })
        });
        match touching {
            Some(offset) if mended < MOST_TOUCHING_COMMENTS => text.to_mut().insert(offset, ' '),
            _ => return Err(syntax_error(&fault, &text, file)),
        }
        mended += 1;
    }
}

fn syntax_error(fault: &ScanError, text: &str, file: &str) -> Error {
    let line = fault.marker().line().clamp(1, text.lines().count().max(1));
    let written = text.lines().nth(line - 1).unwrap_or_default();
    let indentation = &written[..written.len() - written.trim_start().len()];
    let help = match fault.kind() {
        _ if text.lines().any(|line| line.starts_with("<<<<<<< ")) => {
            "resolve the merge conflict in this file"
        }
        _ if indentation.contains('\t') => "indent with spaces, not tabs",
        _ if text.starts_with("```") => "remove the ``` lines around the YAML",
        _ if text
            .lines()
            .take(line)
            .skip(line.saturating_sub(3))
            .any(|near| near.contains('\u{a0}')) =>
        {
            "replace the non-breaking spaces here or just above with plain ones"
        }
        _ if written.contains(": {{") || written.contains("- {{") => {
            "put quotes around a value that starts with `{{`"
        }
        ErrorKind::UnknownAnchor => "define the anchor with `&name` earlier in the same file",
        _ => {
            "check the indentation here and on the lines above, and quote text that holds `: ` or ` #`"
        }
    };
    Error::new(format!("invalid YAML: {}", fault.info()))
        .at(&Location::new(file, line as u32))
        .help(help)
}

enum Fault {
    Syntax(ScanError),
    Content(u32, Error),
}

fn refuse<T>(line: u32, message: impl Into<String>, help: &str) -> Result<T, Fault> {
    Err(Fault::Content(line, Error::new(message).help(help)))
}

/// How much a value amounts to once its aliases are followed.
#[derive(Clone, Copy)]
struct Extent {
    size: usize,
    depth: usize,
}

/// A list or mapping that has not ended yet.
struct Open {
    line: u32,
    anchor: usize,
    /// Where its items, or its keys and values in turn, start in `Composer::pending`.
    start: usize,
    is_map: bool,
    extent: Extent,
    /// The places in `Composer::pending` of its `<<` keys.
    merges: Vec<usize>,
}

#[derive(Default)]
struct Composer {
    open: Vec<Open>,
    pending: Vec<Yaml>,
    anchors: FxHashMap<usize, (Value, Extent)>,
    aliased: usize,
    anchor_names: FxHashSet<String>,
    /// Each with its line.
    refusals: Vec<(u32, Error)>,
}

impl Composer {
    fn compose(&mut self, text: &str) -> Result<Yaml, Fault> {
        let mut options = Options::default();
        options.set_emit_comments(false);
        options.emit_anchor_events = true;
        options.block_scalar_eof_without_line_feed = true;
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(Fault::Syntax)?;
            let line = span.start.line() as u32;
            match event {
                Event::DocumentStart { .. } if !self.pending.is_empty() => {
                    return refuse(
                        line,
                        "the file holds a second YAML document",
                        "remove this `---` line",
                    );
                }
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    tag,
                    ..
                } => {
                    let text = if matches!(style, ScalarStyle::Plain { implicit: true, .. }) {
                        Cow::Borrowed("")
                    } else {
                        value
                    };
                    self.scalar(line, text, style, anchor_id, tag.as_deref())?;
                }
                Event::Anchor { name, .. } => self.anchor(line, &name),
                Event::Alias { anchor_id, .. } => self.alias(line, anchor_id)?,
                Event::SequenceStart { anchor_id, .. } => self.begin(line, anchor_id, false),
                Event::MappingStart { anchor_id, .. } => self.begin(line, anchor_id, true),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end()?,
                _ => {}
            }
        }
        Ok(self.pending.pop().unwrap_or(Yaml {
            line: 1,
            value: Value::default(),
        }))
    }

    fn scalar(
        &mut self,
        line: u32,
        text: Cow<str>,
        style: ScalarStyle,
        anchor: usize,
        tag: Option<&Tag>,
    ) -> Result<(), Fault> {
        if let Some(open) = self.open.last_mut()
            && open.is_map
            && matches!(style, ScalarStyle::Plain { .. })
            && text == "<<"
        {
            open.merges.push(self.pending.len());
        }
        if text == "="
            && tag.is_none()
            && matches!(style, ScalarStyle::Plain { .. })
            && self.is_at_value()
        {
            self.refusals.push((
                line,
                Error::new("a lone `=` is not read as text").help("put it in quotes"),
            ));
        }
        let extent = Extent {
            size: 1 + text.len() / BYTES_A_VALUE,
            depth: 0,
        };
        let data = match tag {
            Some(tag) => scalar::tagged(text, tag),
            None if matches!(style, ScalarStyle::Plain { .. }) => scalar::plain(text),
            None => Ok(Data::Str(text.into_owned())),
        };
        self.add(
            line,
            Value::Scalar(data.map_err(|error| Fault::Content(line, error))?),
            anchor,
            extent,
        )
    }

    fn anchor(&mut self, line: u32, name: &str) {
        let is_allowed =
            |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
        let error = if !self.anchor_names.insert(name.to_owned()) {
            Error::new("an anchor's name is used twice in one file").help(format!(
                "rename this `&{name}`, or write `*{name}` to reuse the first"
            ))
        } else if !name.chars().all(is_allowed) {
            Error::new("an anchor's name may hold only letters, digits, `_` and `-`")
                .help(format!("rename `&{name}`"))
        } else {
            return;
        };
        self.refusals.push((line, error));
    }

    fn alias(&mut self, line: u32, anchor: usize) -> Result<(), Fault> {
        let Some((value, extent)) = self.anchors.get(&anchor).cloned() else {
            return refuse(
                line,
                "this alias stands inside its own anchor",
                "move it out of the value that it names",
            );
        };
        self.aliased += extent.size;
        if self.aliased > MOST_ALIASED {
            let message =
                format!("the aliases in this file stand for more than {MOST_ALIASED} values");
            return refuse(
                line,
                message,
                "use fewer aliases inside anchors, or split the file",
            );
        }
        self.add(line, value, 0, extent)
    }

    /// Whether the next scalar is anything but a key.
    fn is_at_value(&self) -> bool {
        self.open
            .last()
            .is_none_or(|open| !open.is_map || (self.pending.len() - open.start) % 2 == 1)
    }

    fn begin(&mut self, line: u32, anchor: usize, is_map: bool) {
        let extent = Extent { size: 1, depth: 1 };
        self.open.push(Open {
            line,
            anchor,
            start: self.pending.len(),
            is_map,
            extent,
            merges: Vec::new(),
        });
    }

    fn end(&mut self) -> Result<(), Fault> {
        let Some(open) = self.open.pop() else {
            return Ok(());
        };
        let children = self.pending.drain(open.start..);
        let value = if open.is_map {
            Value::Map(Arc::new(mapping(children, &open)?))
        } else {
            Value::List(children.collect())
        };
        self.add(open.line, value, open.anchor, open.extent)
    }

    fn add(&mut self, line: u32, value: Value, anchor: usize, extent: Extent) -> Result<(), Fault> {
        if self.open.len() + extent.depth > DEEPEST {
            return refuse(
                line,
                format!("the YAML is nested more than {DEEPEST} levels deep"),
                "flatten it",
            );
        }
        if anchor != 0 {
            self.anchors.insert(anchor, (value.clone(), extent));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.extent.size += extent.size;
            parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
        }
        self.pending.push(Yaml { line, value });
        Ok(())
    }
}

fn mapping(
    mut children: impl ExactSizeIterator<Item = Yaml>,
    open: &Open,
) -> Result<Mapping, Fault> {
    let mut own = Mapping::default();
    own.fields.reserve(children.len() / 2);
    let mut merged = Mapping::default().fields;
    let mut place = open.start;
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        if open.merges.binary_search(&place).is_ok() {
            // The first of several mappings wins, so it goes in last.
            for source in value.items().iter().rev() {
                let Some(source) = source.as_map() else {
                    return refuse(
                        key.line,
                        "`<<` takes a mapping or a list of mappings",
                        "write `<<: *anchor`",
                    );
                };
                merged.extend(source.fields.clone());
            }
        } else {
            let name = match key.value {
                Value::Scalar(Data::Str(name)) => name,
                Value::Scalar(other) => other.to_string(),
                _ => {
                    let message = "invalid YAML: a list or mapping cannot be a key";
                    return refuse(
                        key.line,
                        message,
                        "put quotes around a value that starts with `{{`",
                    );
                }
            };
            if let (index, Some(earlier)) = own.fields.insert_full(
                name,
                Field {
                    line: key.line,
                    value,
                },
            ) {
                own.discarded.extend(
                    own.fields
                        .get_index(index)
                        .map(|(name, _)| (name.clone(), earlier)),
                );
            }
        }
        place += 2;
    }
    if !merged.is_empty() {
        merged.extend(own.fields);
        own.fields = merged;
    }
    Ok(own)
}
