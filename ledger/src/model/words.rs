/// Defines an enum whose variants are fixed words, spelled alike in JSON, SQL, metrics and the API.
#[macro_export]
macro_rules! words {
    // As a `literal`, a word would reach utoipa wrapped in a group, and the schema would list the variants' names.
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:tt,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[strum(parse_err_ty = $crate::InvalidValue, parse_err_fn = Self::expected)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] #[strum(serialize = $word)] $variant,)+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                self.into()
            }

            fn expected(_: &str) -> $crate::InvalidValue {
                $crate::InvalidValue(concat!("expected one of:", $(" ", $word,)+))
            }
        }
    };
}

/// Makes serde and OpenAPI treat a type as the text of its `Display` and `FromStr`.
#[macro_export]
macro_rules! as_text {
    ($name:ident $(, $format:ident)?) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                use utoipa::openapi::*;
                ObjectBuilder::new()
                    .schema_type(Type::String)
                    $(.format(Some(SchemaFormat::KnownFormat(KnownFormat::$format))))?
                    .into()
            }
        }
    };
}
