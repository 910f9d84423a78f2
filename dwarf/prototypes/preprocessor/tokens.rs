//! Cuts a macro's text into C's tokens, and reads character constants.

const LONG_MARKS: [&str; 14] = ["...", "::", "->", "##", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--"];

pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let first = text.chars().next()?;
        let token;
        (token, text) = text.split_at(match first {
            '\'' | '"' => quoted_length(text, first),
            // An apostrophe may part a number's digits.
            '0'..='9' => text.find(|letter| !is_in_word(letter) && letter != '\'').unwrap_or(text.len()),
            _ if is_in_word(first) => text.find(|letter| !is_in_word(letter)).unwrap_or(text.len()),
            _ => LONG_MARKS.iter().find(|&mark| text.starts_with(mark)).map_or(first.len_utf8(), |mark| mark.len()),
        });
        Some(token)
    })
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut letters = text.char_indices().skip(1);
    while let Some((at, letter)) = letters.next() {
        if letter == quote {
            return at + 1;
        } else if letter == '\\' {
            letters.next();
        }
    }
    text.len()
}

/// The bytes of a character constant, such as `'\n'` or `'RIFF'`, or of a string.
pub fn characters(token: &str, quote: char) -> Option<Vec<u8>> {
    let (mut rest, mut bytes) =
        (token.strip_prefix(quote)?.strip_suffix(quote).filter(|it| it.is_ascii())?, Vec::new());
    while !rest.is_empty() {
        let byte;
        (byte, rest) = match rest.as_bytes() {
            [b'\\', b'x', ..] => digits(&rest[2..], 16, usize::MAX)?,
            [b'\\', b'0'..=b'7', ..] => digits(&rest[1..], 8, 3)?,
            [b'\\', letter, ..] => {
                let control = "abtnvfr".find(char::from(*letter)).map(|index| 7 + index as u8);
                (control.or(b"\\'\"?".contains(letter).then_some(*letter))?, &rest[2..])
            }
            plain => (plain[0], &rest[1..]),
        };
        bytes.push(byte);
    }
    Some(bytes)
}

fn digits(text: &str, radix: u32, most: usize) -> Option<(u8, &str)> {
    let (digits, rest) = text.split_at(text.chars().take(most).take_while(|digit| digit.is_digit(radix)).count());
    Some((u8::from_str_radix(digits, radix).ok()?, rest))
}
