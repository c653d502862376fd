//! Rebuilds typed data from JSON, and changes every `String` on the way.
//!
//! In JSON alone a path cannot be told from a field's name or an enum's variant, and a user who is called `absent`
//! must not change `Fact::Absent`. The type that is being built knows: it asks for a string only where it has one. So
//! a field that is added to the snapshot is redacted with no further work.

use std::cell::RefCell;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde_json::{Error, Map, Value};

type Change<'a> = &'a RefCell<dyn FnMut(&str) -> String + 'a>;

pub struct Walk<'a> {
    value: Value,
    change: Change<'a>,
}

impl<'a> Walk<'a> {
    pub fn new(value: Value, change: Change<'a>) -> Self {
        Self { value, change }
    }
}

fn members<'de, 'a>(
    object: Map<String, Value>,
    change: Change<'a>,
) -> MapDeserializer<'de, impl Iterator<Item = (Walk<'a>, Walk<'a>)>, Error> {
    let member = move |(key, value): (String, Value)| (Walk::new(key.into(), change), Walk::new(value, change));
    MapDeserializer::new(object.into_iter().map(member))
}

impl<'de> Deserializer<'de> for Walk<'_> {
    type Error = Error;

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::String(text) => visitor.visit_string(self.change.borrow_mut()(text)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Self { value, change } = self;
        match value {
            Value::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(|item| Self::new(item, change))))
            }
            Value::Object(object) => visitor.visit_map(members(object, change)),
            plain => plain.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            Value::Object(object) => visitor.visit_enum(MapAccessDeserializer::new(members(object, self.change))),
            bare_variant => bare_variant.deserialize_enum(name, variants, visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct seq tuple tuple_struct map
        struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Walk<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
