//! What is told, and what is kept, of a launch that has run to its end.

use rustc_hash::FxHashMap;
use warpscope_launch::{ADDRESS_LIMIT, Completion, Place, Stop, StopKind};

use crate::assess::extend;
use crate::grid::Grid;
use crate::kernel::Sites;
use crate::machine::{Run, Watch};
use crate::memory::{GlobalMemory, PAGE_BYTES, Region};
use crate::race::{History, Judge};
use crate::report::Details;
use crate::value::{Cause, Flaw};

#[derive(Default)]
pub(crate) struct Aftermath {
    pub control_doubt: Cause,
    /// Kept only for a launch with a traced thread, since it is as large as the data.
    stores: Option<Stores>,
}

struct Stores {
    /// By the address of the allocation.
    histories: FxHashMap<u64, History>,
    judge: Judge,
    grid: Grid,
    first_site: u32,
}

impl Aftermath {
    /// The thread that last stored to a byte, and where it did.
    pub fn last_store(
        &self,
        global: &GlobalMemory,
        sites: &Sites,
        address: u64,
    ) -> Option<(u64, Place)> {
        let Stores { histories, judge, grid, first_site } = self.stores.as_ref()?;
        let (region, offsets) = global.holding(address, 1).ok()?;
        let (agent, lane, operation) =
            histories.get(&region.placed.address)?.writer(offsets.start)?;
        let (warp, lane) = judge.thread_of(agent, lane);
        Some((grid.thread(warp, lane), sites.place(first_site + operation)))
    }
}

/// The fault of a program that looks at the undefined byte at `offset`.
pub(crate) fn undefined_byte(sites: &Sites, region: &Region, offset: usize, cause: Cause) -> Stop {
    let byte = format!("byte {} of {}", offset - region.offsets().start, region.placed.name);
    if cause == Cause::UNWRITTEN {
        return Stop::new(
            StopKind::Undefined,
            format!("{byte} is uninitialised: nothing has written it"),
        );
    }
    let message = format!("{byte} depends on {}", cause.flaw().describe());
    Stop::new(StopKind::Undefined, message).at(sites.place(cause.site()))
}

pub(crate) fn conclude(run: Run) -> (Completion<Details>, Aftermath) {
    let setting = run.setting;
    let mut details = Details {
        trace: run.trace,
        allocated: run.allocated,
        skips_loads: run.skips_loads,
        reads_unwritten_memory: run.reads_unwritten_memory,
        control_doubt: (run.control_doubt != Cause::NONE)
            .then(|| setting.sites.doubt(run.control_doubt)),
        ..Details::default()
    };
    let mut watches: Vec<_> =
        run.watches.into_iter().filter(|watch| watch.0 < ADDRESS_LIMIT).collect();
    watches.sort_by_key(|watch| watch.0);
    details.read = watches.iter().filter(|(_, watch)| watch.is_read).map(|it| it.0).collect();
    let mut written = Vec::new();
    for (address, watch) in &watches {
        let Some(region) = run.global.get(*address) else { continue };
        let mut pages: Vec<_> = watch.originals.keys().copied().collect();
        pages.sort_unstable();
        let mut ranges = Vec::new();
        for page in pages {
            let whole = region.offsets();
            let offsets =
                whole.start.max(page * PAGE_BYTES)..whole.end.min((page + 1) * PAGE_BYTES);
            extend(&mut ranges, region.address_of(offsets.start)..region.address_of(offsets.end));
            if watch.has_undefined_stores {
                find_undefined_stores(&mut details, setting.sites, (region, watch), offsets);
            }
        }
        written.extend(ranges);
    }
    let completion = Completion {
        steps: Some(run.steps),
        most_block_steps: Some(run.most_block_steps),
        written,
        touched: watches.iter().map(|watch| watch.0).collect(),
        printed: run.printed,
        details,
    };
    let stores = setting.control.traced_thread.map(|_| Stores {
        histories: watches.into_iter().map(|(address, watch)| (address, watch.history)).collect(),
        judge: run.detector.judge,
        grid: setting.grid,
        first_site: setting.kernel.first_site,
    });
    (completion, Aftermath { control_doubt: run.control_doubt, stores })
}

fn find_undefined_stores(
    details: &mut Details,
    sites: &Sites,
    (region, watch): (&Region, &Watch),
    offsets: std::ops::Range<usize>,
) {
    for offset in region.storage.open_words(offsets).flatten() {
        let cause = region.storage.value(offset, 1, Cause::NONE).mark.fault;
        let is_news = details.undefined_store.is_none()
            || cause.flaw() == Flaw::UnwrittenGlobal && !details.stores_unwritten_global;
        if cause != Cause::NONE && is_news && watch.history.writer(offset).is_some() {
            details.stores_unwritten_global |= cause.flaw() == Flaw::UnwrittenGlobal;
            details
                .undefined_store
                .get_or_insert_with(|| undefined_byte(sites, region, offset, cause));
        }
    }
}
