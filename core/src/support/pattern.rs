//! Patterns for the names and keys of tensors, in which `*` stands for any text.

/// What each `*` of `pattern` stands for, if it matches all of `name`. Each takes the least it can.
pub(crate) fn captures<'a>(pattern: &str, name: &'a str) -> Option<Vec<&'a str>> {
    let Some((head, starred)) = pattern.split_once('*') else {
        return (pattern == name).then(Vec::new);
    };
    let mut pieces = starred.split('*');
    let mut rest = name.strip_prefix(head)?.strip_suffix(pieces.next_back()?)?;
    let mut captured = Vec::new();
    for piece in pieces {
        let (text, after) = rest.split_once(piece)?;
        captured.push(text);
        rest = after;
    }
    captured.push(rest);
    Some(captured)
}

/// Whether `pattern` matches `name`, or a layer or a group that holds it: a part before a `.` or a `/`.
pub(crate) fn covers(pattern: &str, name: &str) -> bool {
    let layers = name.match_indices(['.', '/']).map(|(end, _)| &name[..end]);
    layers.chain([name]).any(|path| captures(pattern, path).is_some())
}
