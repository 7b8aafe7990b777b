//! Hashes and public keys as text.

/// Gives a wrapper of a byte array its text form, in one of base64's alphabets.
macro_rules! in_base64 {
    ($name:ident, $alphabet:ident, $expected:literal) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                base64::display::Base64Display::new(&self.0, &$alphabet).fmt(f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::InvalidValue;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let bytes = $alphabet.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
                bytes.map(Self).ok_or($crate::InvalidValue($expected))
            }
        }

        $crate::as_text!($name);
    };
}

pub(crate) use in_base64;
