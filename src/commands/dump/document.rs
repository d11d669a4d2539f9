//! One document: an object, a list or a bare array. Only one of its objects is ever held whole.

use std::fmt;

use itertools::Itertools;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::{
    kind::{self, CSR, HOST_KINDS, NODE, UNKNOWN},
    meter::{self, LimitExceeded, MAP, SLOT},
    object::DumpedObject,
};

/// What nodevet reads of a document.
#[derive(Default)]
pub struct Document {
    pub objects: Vec<DumpedObject>,
    /// Whether it holds an object of any kind, or is a List.
    pub has_objects: bool,
    /// Items that have no kind. Their list's may come after them, and overrules what
    /// they look like.
    kindless: Vec<DumpedObject>,
    /// Those of them that have no mark of any kind, read as what would fit. Something
    /// else must bear that out.
    pub guesses: Vec<DumpedObject>,
}

/// A document or an item, with its own items read and the rest not yet.
pub struct Parsed {
    fields: Value,
    items: Document,
}

/// Builds a JSON value, and counts it against the limits as it grows.
enum ValueReader<'a> {
    Plain,
    /// If the value is an array or has `items`, those go into the document instead. The other
    /// field is what their list has said of itself so far.
    Items(&'a mut Document, &'a Value),
}

impl Document {
    pub fn new(parsed: Parsed, line: u64) -> Result<Self, LimitExceeded> {
        let mut document = Self::default();
        document.add(parsed, line, &Value::Null)?;
        document.objects.append(&mut document.kindless);
        Ok(document)
    }

    fn add(&mut self, parsed: Parsed, line: u64, list: &Value) -> Result<(), LimitExceeded> {
        let Parsed { fields, items } = parsed;
        let name = fields["kind"].as_str();
        self.has_objects |= items.has_objects || name.is_some() || kind::is_object(&fields);
        self.add_items(items, &fields);

        let mut is_guess = false;
        let (kind, objects) = if let Some(name) = name {
            (kind::declared(&fields, name), &mut self.objects)
        } else if let Some(kind) = kind::in_list(list) {
            (kind, &mut self.objects)
        } else {
            match (kind::by_fields(&fields), kind::guess(&fields, list)) {
                (None | Some(UNKNOWN), Some(guess)) => {
                    is_guess = true;
                    (Some(guess), &mut self.guesses)
                }
                (kind, _) => (kind, &mut self.kindless),
            }
        };
        let Some(object) = kind.and_then(|kind| DumpedObject::read(kind, fields, line)) else {
            return Ok(());
        };
        meter::with(|meter| {
            meter.file.has_hosts |= HOST_KINDS.contains(&object.kind) && !is_guess;
            meter.objects += 1;
            meter.rows += usize::from([NODE, CSR].contains(&object.kind));
            meter.malformed += object.content.as_ref().map_or(0, |it| it.malformed());
            objects.push(object);
            meter.check_totals()
        })
    }

    /// Once a whole list is read, decides what its items with no kind are.
    fn add_items(&mut self, mut items: Self, list: &Value) {
        self.objects.append(&mut items.objects);
        if let Some(declared) = kind::in_list(list) {
            let all = items.kindless.into_iter().chain(items.guesses);
            let fitting =
                all.filter(|it| declared.is_some_and(|kind| [kind, UNKNOWN].contains(&it.kind)));
            self.objects.extend(fitting);
            return;
        }
        // A list that does not name its kind has that of the items which can be told.
        let shared = items.kindless.iter().map(|it| it.kind).all_equal_value();
        self.objects.extend(items.kindless);
        for guess in items.guesses {
            if shared == Ok(guess.kind) {
                self.objects.push(guess);
            } else {
                self.guesses.push(guess);
            }
        }
    }
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut items = Document::default();
        let fields = deserializer.deserialize_any(ValueReader::Items(&mut items, &Value::Null))?;
        Ok(Self { fields, items })
    }
}

/// An item, and the line on which it starts.
struct Located(Parsed, u64);

impl<'de> Deserialize<'de> for Located {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if meter::with(|meter| meter.file.is_yaml) {
            let item = Spanned::deserialize(deserializer)?;
            return Ok(Self(item.value, item.referenced.line()));
        }
        let line = meter::with(|meter| meter.file.line);
        Ok(Self(Parsed::deserialize(deserializer)?, line))
    }
}

impl<'de> DeserializeSeed<'de> for ValueReader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E: Error>(self, value: $type) -> Result<Value, E> {
            meter::charge(0, SLOT).and(Ok(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for ValueReader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64)
    );

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        meter::charge(0, SLOT).and(Ok(Value::Null))
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        self.visit_unit()
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        meter::charge(text.len(), SLOT)?;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        meter::charge(0, SLOT)?;
        let mut values = Vec::new();
        if let Self::Items(document, list) = self {
            let held = meter::with(|meter| meter.file.held);
            while let Some(Located(item, line)) = sequence.next_element()? {
                document.add(item, line, list).map_err(Error::custom)?;
                meter::with(|meter| meter.file.held = held);
            }
        } else {
            while let Some(value) = sequence.next_element_seed(Self::Plain)? {
                values.push(value);
            }
        }
        Ok(values.into())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Value, A::Error> {
        meter::charge(0, MAP)?;
        let mut map = Map::new();
        let mut is_list = false;
        while let Some(key) = entries.next_key::<String>()? {
            meter::charge(key.len(), SLOT)?;
            match (&mut self, key.as_str()) {
                (Self::Items(..), "items") if is_list => {
                    return Err(Error::duplicate_field("items"));
                }
                (Self::Items(document, _), "items") => {
                    is_list = true;
                    entries.next_value_seed(ValueReader::Items(document, &map.clone().into()))?;
                }
                _ => _ = map.insert(key, entries.next_value_seed(Self::Plain)?),
            }
        }
        let fields = Value::Object(map);
        // kubectl writes `kind` and `metadata` after the items, and YAML that is cut
        // between two lines is still YAML.
        if is_list
            && fields["apiVersion"].is_string()
            && fields["kind"].is_null()
            && fields["metadata"].is_null()
            && meter::with(|meter| meter.file.is_yaml)
        {
            return Err(Error::custom(
                "the file may be cut short: there is no `kind` after the `items` of the list",
            ));
        }
        Ok(fields)
    }
}
