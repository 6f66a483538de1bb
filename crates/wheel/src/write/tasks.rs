//! Cuts the members into tasks, so that no bytes are compressed twice.

use std::collections::HashMap;

use rayon::prelude::*;
use rocwheel_base::content::Content;
use rocwheel_base::error::Result;

use super::deflate::{self, Span};
use super::repeats::{self, RepeatedRange};
use super::slot::Slot;
use crate::cache::Cache;

/// Where a chunk starts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub slot: usize,
    pub offset: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Task {
    Chunk {
        slot: usize,
        span: Span,
        /// An earlier chunk with the same bytes, in any wheel.
        copy_of: Option<Place>,
    },
    /// A whole member that has been written already.
    Repeat { slot: usize },
}

/// In the order of writing, each with the bytes of input that it stands for.
pub(super) fn of(slots: &[Slot], cache: &Cache) -> Result<Vec<(Task, u64)>> {
    let spans = slots.par_iter().enumerate().map(|(index, slot)| {
        let is_original = slot.original == index;
        is_original.then(|| spans(slot, cache)).transpose()
    });
    let spans: Vec<_> = spans.collect::<Result<_>>()?;
    let (mut tasks, mut firsts) = (Vec::new(), HashMap::new());
    for (slot, spans) in spans.into_iter().enumerate() {
        let Some(spans) = spans else {
            tasks.push((Task::Repeat { slot }, 0));
            continue;
        };
        let (content, level) = (&slots[slot].member.content, slots[slot].level);
        let is_joined = content.parts().next().is_some();
        for span in spans {
            let here = Place {
                slot,
                offset: span.offset,
            };
            let mut first = Place {
                slot,
                offset: span.same_as.unwrap_or(span.offset),
            };
            // The first and last chunks cannot be copies: one writes the header, the other ends the stream.
            if is_joined && span.offset > 0 && span.offset + span.len < content.size() {
                let bytes = content.slice(span.offset, span.len);
                first = *firsts.entry((bytes, level)).or_insert(here);
            }
            let copy_of = (first != here).then_some(first);
            tasks.push((
                Task::Chunk {
                    slot,
                    span,
                    copy_of,
                },
                span.len,
            ));
        }
    }
    Ok(tasks)
}

fn spans(slot: &Slot, cache: &Cache) -> Result<Vec<Span>> {
    let content = &slot.member.content;
    let mut repeats = Vec::new();
    if slot.level.is_some() && !deflate::is_whole(content.size()) {
        let find = || content.parse(|data| repeats::find(content, data));
        repeats = cache.get_or(slot.fingerprint, "repeats", find)?;
        if repeats.is_empty() {
            repeats = large_parts(content);
        }
    }
    Ok(deflate::spans(content.size(), &repeats))
}

/// Starts a chunk at each large file in a tar. The families' devel tars have most files in common,
/// and those are then compressed once.
fn large_parts(content: &Content) -> Vec<RepeatedRange> {
    let large = content.parts().filter(|&(_, len)| len >= repeats::MIN_LEN);
    large
        .map(|(offset, len)| RepeatedRange {
            offset,
            len,
            first: offset,
        })
        .collect()
}
