//! Finds what someone meant by a name that doesn't exist.

/// The three names most like `wanted`, as `"a", "b", "c"`.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let wanted = excerpt(wanted).to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&wanted, &name) + f64::from(u8::from(name.contains(&wanted)))
    };
    let mut ranked: Vec<_> = names.into_iter().map(|name| (likeness(name), name)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let quoted: Vec<_> = ranked.iter().take(3).map(|(_, name)| format!("{name:?}")).collect();
    quoted.join(", ")
}

/// The name that `typed` is probably a slip for.
pub(crate) fn near_miss<'a>(
    typed: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let slips_allowed = if typed.len() > 6 { 2 } else { 1 };
    let distances =
        names.into_iter().map(|name| (strsim::osa_distance(excerpt(typed), name), name));
    distances.min().filter(|(distance, _)| *distance <= slips_allowed).map(|(_, name)| name)
}

/// As much of some outside text as belongs in a message.
pub(crate) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

/// An excerpt on one line, which can't drive a terminal.
pub(crate) fn quotable(text: &str) -> String {
    excerpt(text).replace(char::is_control, " ")
}

/// Names joined by commas. Of many, only the first are spelt out.
pub(crate) fn some_of<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const MAX_NAMED: usize = 20;
    let more = names.len().checked_sub(MAX_NAMED).filter(|more| *more > 0);
    let named = Vec::from_iter(names.take(MAX_NAMED)).join(", ");
    more.map_or(named.clone(), |more| format!("{named} and {more} more"))
}
