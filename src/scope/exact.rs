//! Equality that overlooks nothing a template could see.

use std::fmt::Debug;

/// Whether two values are the same in every field, and hold their keys in the same order.
///
/// `==` will not do, since maps ignore their order when compared and a template that loops over one does not. The
/// derived `Debug` shows both the order and every field, including any that is added later.
pub fn same<T: Debug>(one: &T, other: &T) -> bool {
    format!("{one:?}") == format!("{other:?}")
}
