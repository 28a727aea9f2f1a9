//! Edits to a module's header that leave every line where it was.

use crate::lexer::Lexer;

/// `text` with another `.version` and another architecture in `.target`. That loses its `debug`,
/// with which ptxas refuses to optimise.
pub fn with_header(text: &str, version: (u32, u32), architecture: &str) -> String {
    let mut lexer = Lexer::new(text);
    let mut edited = String::with_capacity(text.len() + 8);
    let (mut copied, mut previous) = (0, "");
    // The header ends at the first directive that is not one of its own.
    while matches!(lexer.text, ".version" | ".target") || !lexer.text.starts_with('.') {
        let replacement = match lexer.text {
            "" => break,
            _ if previous == ".version" => Some(format!("{}.{}", version.0, version.1)),
            word if is_architecture(word) => Some(architecture.to_owned()),
            "," if lexer.peek() == "debug" => Some(String::new()),
            "debug" if previous == "," => Some(String::new()),
            _ => None,
        };
        if let Some(replacement) = replacement {
            edited += &text[copied..lexer.span().start];
            edited += &replacement;
            copied = lexer.span().end;
        }
        previous = lexer.advance();
    }
    edited + &text[copied..]
}

pub(crate) fn is_architecture(word: &str) -> bool {
    word.starts_with("sm_") || word.starts_with("compute_")
}
