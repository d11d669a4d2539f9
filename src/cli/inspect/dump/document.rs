//! One document: an object, a List or a bare array. Only one of its objects is ever held whole.

use std::{cell::Cell, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::record::{Kind, Record};

#[derive(Default)]
pub struct Document {
    /// What nodevet reads of it.
    pub records: Vec<Record>,
    /// Whether it holds an object of any kind, or is a List.
    pub has_objects: bool,
    /// The items of a typed list have no kind, and the list's own may come after them. Until then, each is read as
    /// every kind.
    guesses: Vec<Record>,
    /// The same items, as the errors that they are if the list turns out not to be typed.
    kindless: Vec<Record>,
}

/// Reads an item, and tells the line on which it starts.
#[derive(Clone, Copy)]
pub enum Locator<'a> {
    Yaml,
    Json(&'a Cell<u64>),
}

/// Reads a document, or the `items` of a list whose other fields so far are `list`.
pub struct Seed<'a> {
    locator: Locator<'a>,
    list: Option<&'a Value>,
}

impl Document {
    pub fn seed(locator: Locator<'_>) -> Seed<'_> {
        Seed { locator, list: None }
    }

    /// Gives its line to an object that is the whole document.
    pub fn starting_at(mut self, line: u64) -> Self {
        self.records.iter_mut().filter(|record| record.line == 0).for_each(|record| record.line = line);
        self
    }

    fn add(&mut self, object: &Value, line: u64) {
        self.has_objects |= object["kind"].is_string();
        if object["kind"].is_string()
            && let Some(items) = object["items"].as_array()
        {
            items.iter().for_each(|item| self.add(item, line));
        }
        self.records.extend(Kind::of(object).and_then(|kind| Record::read(kind, object, line)));
    }

    fn add_item(&mut self, item: &Value, line: u64, list: Option<&Value>) {
        match list.filter(|_| item["kind"].is_null()) {
            None => self.add(item, line),
            Some(list) => {
                self.guesses.extend(Kind::all_in(list).filter_map(|kind| Record::read(kind, item, line)));
                self.kindless.extend(Kind::of(item).and_then(|kind| Record::read(kind, item, line)));
            }
        }
    }

    fn settle_guesses(&mut self, list: &Value) {
        match list["kind"].as_str() {
            None | Some("List") => self.records.append(&mut self.kindless),
            Some(_) => {
                let is_right = |guess: &Record| Kind::all_in(list).any(|kind| kind == guess.kind);
                self.records.extend(self.guesses.drain(..).filter(is_right));
            }
        }
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::seed(Locator::Yaml).deserialize(deserializer)
    }
}

impl<'de> DeserializeSeed<'de> for Locator<'_> {
    type Value = (u64, Value);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(u64, Value), D::Error> {
        match self {
            Self::Yaml => Spanned::deserialize(deserializer).map(|item| (item.referenced.line(), item.value)),
            Self::Json(line) => Ok((line.get(), Value::deserialize(deserializer)?)),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Document;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Document, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// A scalar holds no object.
macro_rules! pass_over {
    ($($visit:ident($($value:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $value)?) -> Result<Document, E> {
            Ok(Document::default())
        }
    )*};
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Document;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object, or a list of them")
    }

    pass_over!(visit_unit(), visit_none(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    pass_over!(visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Document, A::Error> {
        let mut document = Document::default();
        while let Some((line, item)) = items.next_element_seed(self.locator)? {
            document.add_item(&item, line, self.list);
        }
        Ok(document)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Document, A::Error> {
        let (mut object, mut items) = (Value::Object(Map::new()), None);
        while let Some(key) = entries.next_key::<String>()? {
            match key.as_str() {
                "items" if items.is_some() => return Err(Error::duplicate_field("items")),
                "items" => items = Some(entries.next_value_seed(Seed { locator: self.locator, list: Some(&object) })?),
                _ => object[key] = entries.next_value()?,
            }
        }
        // kubectl writes `kind` after the items, and YAML that is cut between two lines is still YAML.
        if items.is_some() && object["apiVersion"].is_string() && object["kind"].is_null() {
            return Err(Error::custom("the file may be cut short: there is no `kind` after the `items` of the list"));
        }
        let mut document = items.unwrap_or_default();
        document.settle_guesses(&object);
        document.add(&object, 0);
        Ok(document)
    }
}
