//! Reports for an audience that gets no values at all.

use rustc_hash::FxHashSet;

use super::message::without_values;
use crate::report::{Audience, Report};

impl Report {
    /// Takes every value out of a finished report, which is to be published more widely than it was made for.
    pub fn hide_values(&mut self, audience: Audience) {
        if audience == Audience::Private {
            return;
        }
        let mut withheld = false;
        let plain = |text: &str| without_values(text, &FxHashSet::default());
        for detail in self
            .results
            .iter_mut()
            .filter_map(|entry| entry.detail.as_mut())
        {
            withheld |= detail.sample.take().is_some();
            if std::mem::take(&mut detail.quotes_values) {
                withheld = true;
                detail.reproduce = None;
                detail.notes.clear();
                detail
                    .error
                    .iter_mut()
                    .for_each(|error| error.message = plain(&error.message));
            }
        }
        for data in self
            .models
            .iter_mut()
            .filter_map(|model| model.data.as_mut())
        {
            withheld |= data
                .diff
                .as_mut()
                .is_some_and(|diff| diff.sample.take().is_some());
            data.no_diff
                .iter_mut()
                .filter(|_| data.quotes_values)
                .for_each(|why| *why = plain(why));
        }
        self.notes.extend(withheld.then(|| note(audience)));
    }
}

pub fn note(audience: Audience) -> String {
    let why = match audience {
        Audience::Public => "this repository is public",
        _ => "this CI system does not say that the repository is private",
    };
    format!("No values are shown, because {why}. `--show-values` shows them.")
}
