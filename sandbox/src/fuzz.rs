//! A seeded mutation fuzzer, for the unit tests of parsers.

use std::{
    env,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

const USUAL_CASES: u64 = 2_000;
const MAX_MUTATIONS: usize = 4;
const MAX_INPUT_BYTES: usize = 64 << 10;
/// Thousands of times what a case needs, so that a busy machine does not reach it.
const MAX_CASE_TIME: Duration = Duration::from_secs(10);

const MARKS: &str = "{}[]\"'\\,;:=&%+-./| \t\r\n\0\u{e9}\u{130}\u{2212}\u{a0}\u{feff}\u{1f511}";
const WORDS: &str =
    r"null true 0 -1 60 99999 1e999 NaN inf 9223372036854775807 -9223372036854775808 \ud800 \u0000 %00";

/// Calls `check` with mutations of the samples. `FUZZ_CASES` says how many, and `FUZZ_SEED` is the first's seed.
///
/// # Panics
/// If `check` panics or is very slow, with the input and its seed.
pub fn fuzz(samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&[u8])) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    let hostile = MARKS.split_inclusive(|_| true).chain(WORDS.split(' ')).map(str::as_bytes);
    let known = samples.iter().flat_map(|sample| tokens(sample).into_iter().map(|token| &sample[token]));
    let dictionaries: [Vec<_>; 2] = [hostile.collect(), known.collect()];

    let first = setting("FUZZ_SEED", 0);
    for seed in first..first + setting("FUZZ_CASES", USUAL_CASES) {
        let mut random = StdRng::seed_from_u64(seed);
        let mut input = pick(&samples, &mut random).to_vec();
        for _ in 0..random.random_range(1..=MAX_MUTATIONS) {
            let dictionary = pick(&dictionaries, &mut random);
            let word = *pick(dictionary, &mut random);
            mutate(&mut input, word, &mut random);
        }
        let start = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            check(&input);
            assert!(start.elapsed() < MAX_CASE_TIME, "the case took {:?}", start.elapsed());
        }));
        assert!(outcome.is_ok(), "FUZZ_SEED={seed} fails, with b\"{}\"", input.escape_ascii());
    }
}

/// Changes one byte or one token.
fn mutate(input: &mut Vec<u8>, word: &[u8], random: &mut StdRng) {
    if input.is_empty() {
        return input.extend(word);
    }
    let at = random.random_range(0..input.len());
    let place = if random.random() { at..at + 1 } else { pick(&tokens(input), random).clone() };
    let old = &input[place.clone()];
    let new = match random.random_range(0..12) {
        0 => return input.truncate(at),
        1 => old.repeat(1 << random.random_range(1..10)),
        2 => vec![random.random()],
        3 | 4 => return input[at] ^= 1 << random.random_range(0..8),
        5 | 6 => Vec::new(),
        7 | 8 => [word, old].concat(),
        _ => word.to_vec(),
    };
    input.splice(place, new);
    input.truncate(MAX_INPUT_BYTES);
}

/// Each run of letters, digits and underscores, and each byte between them.
fn tokens(text: &[u8]) -> Vec<Range<usize>> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let mut end = 0;
    let place = |token: &[u8]| {
        end += token.len();
        end - token.len()..end
    };
    text.chunk_by(|one, next| is_word(one) && is_word(next)).map(place).collect()
}

fn pick<'a, T>(choices: &'a [T], random: &mut StdRng) -> &'a T {
    &choices[random.random_range(0..choices.len())]
}

fn setting(variable: &str, default: u64) -> u64 {
    env::var(variable)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is a number")))
}
