//! Finds bytes in short texts, eight bytes a step and inlined: most fields end before a call to `memchr` pays off.

const ONES: u64 = u64::from_le_bytes([0x01; 8]);
const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);

/// The index of the first of `needles` at or after `from`, or the length of `text`.
#[inline(always)]
pub(crate) fn find<const N: usize>(text: &[u8], from: usize, needles: [u8; N]) -> usize {
    find_or_below(text, from, needles, 0)
}

/// As [`find`], and also stops at any byte below `floor`, which is at most 128.
#[inline(always)]
pub(crate) fn find_or_below<const N: usize>(text: &[u8], mut from: usize, needles: [u8; N], floor: u8) -> usize {
    while from + 8 <= text.len() {
        let word = u64::from_le_bytes(text[from..from + 8].try_into().expect("eight bytes"));
        let mut hits = below(word, floor);
        let mut index = 0;
        while index < N {
            hits |= below(word ^ (ONES * needles[index] as u64), 1);
            index += 1;
        }
        if hits != 0 {
            return from + hits.trailing_zeros() as usize / 8;
        }
        from += 8;
    }
    while from < text.len() && text[from] >= floor && !needles.iter().any(|&needle| needle == text[from]) {
        from += 1;
    }
    from.min(text.len())
}

/// Marks the first byte below `floor` with its high bit. Later marks may be false.
#[inline(always)]
fn below(word: u64, floor: u8) -> u64 {
    word.wrapping_sub(ONES * floor as u64) & !word & HIGH_BITS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: Vec<u8> = (0..random.usize(..40)).map(|_| random.u8(..)).collect();
            let (from, needles, floor) = (random.usize(..42), [random.u8(..), random.u8(..)], random.u8(..12));
            let expected = (from..text.len()).find(|&at| text[at] < floor || needles.contains(&text[at]));
            assert_eq!(find_or_below(&text, from, needles, floor), expected.unwrap_or(text.len()));
        }
    }
}
