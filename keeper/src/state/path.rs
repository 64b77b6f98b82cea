//! ZooKeeper's rules for paths.

use crate::limits::PATH_DEPTH_MAX;

/// Whether a znode can have this path: absolute, with no empty, `.` or `..` segment, no control character, nothing
/// from U+E000 to U+F8FF or above U+FFEF, and at most [`PATH_DEPTH_MAX`] segments.
pub fn is_valid_path(path: &str) -> bool {
    path == "/" || is_valid(path, false)
}

/// As [`is_valid_path`], for a path whose last segment will have digits appended if `sequential`. Refuses `/` itself.
pub(super) fn is_valid(path: &str, sequential: bool) -> bool {
    let Some(rest) = path.strip_prefix('/') else { return false };
    let mut segments = rest.split('/');
    if sequential {
        segments.next_back();
    }
    let is_refused = |c| matches!(c, '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    segments.by_ref().take(PATH_DEPTH_MAX - usize::from(sequential)).all(|segment| !matches!(segment, "" | "." | ".."))
        && segments.next().is_none()
        && !rest.chars().any(is_refused)
}

/// The path itself, its parent, and so on up to the root.
pub(crate) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| split(path).filter(|_| *path != "/").map(|(parent, _)| parent))
}

/// The parent's path and the last segment. `None` unless the path is absolute.
pub(crate) fn split(path: &str) -> Option<(&str, &str)> {
    match path.rsplit_once('/').filter(|_| path.starts_with('/'))? {
        ("", name) => Some(("/", name)),
        // `//name` is not a child of the root.
        ("/", _) => None,
        parts => Some(parts),
    }
}
