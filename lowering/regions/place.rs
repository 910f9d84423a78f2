//! Gives sections their addresses in memory regions.
//!
//! Each region fills from its origin up. A section that runs in one region and is loaded in another takes room in both.

use std::ops::Range;

use super::{Access, LayoutFile, Region, Rule, Stated};
use crate::lowering::link::pack::Align;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::names::text;

pub struct Item<'a> {
    pub name: &'a [u8],
    pub size: u64,
    pub align: Align,
    pub access: Access,
    /// Whether the image holds its bytes.
    pub has_bytes: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Home {
    pub run: u64,
    pub load: u64,
}

pub struct Space {
    /// For a layout that states neither a base nor a region.
    pub usual_base: u64,
    /// No section may end above this.
    pub end: u64,
    /// The page size, or 1 on bare metal. Sections that differ in access never share a page.
    pub page: Align,
}

/// A region as it fills. Addresses are `u128`, so that the size of an overflow can be reported.
#[derive(Clone)]
struct Filling {
    region: Region,
    next: u128,
    highest: u128,
    /// The access of the last section placed here, and whether it has bytes in the image.
    last: Option<(Access, bool)>,
}

struct Placer<'p> {
    layout: &'p LayoutFile,
    items: &'p [Item<'p>],
    space: &'p Space,
    fillings: Vec<Filling>,
    /// The sections at stated offsets, lowest first.
    pins: Vec<Pin>,
}

struct Pin {
    range: Range<u128>,
    item: usize,
    /// The highest `range.end` of this pin and all earlier ones, for binary search.
    highest: u128,
}

impl LayoutFile {
    /// Returns the image's base, and the home of each of the items, which are in order.
    pub fn place(&self, items: &[Item<'_>], space: &Space) -> Result<(u64, Vec<Home>)> {
        let origin = self.base().unwrap_or(space.usual_base);
        let everywhere = Region { origin, length: u64::MAX, access: Access::all(), line: 0 };
        let regions: Vec<_> =
            if self.has_regions() { self.regions.values().copied().collect() } else { vec![everywhere] };
        let lowest = items.iter().filter(|item| item.has_bytes && item.size != 0).filter_map(|item| {
            let rule = self.rule(item.name);
            Some(regions[rule.load.or(rule.run).map(|it| it.value).or_else(|| fitting(&regions, item))?].origin)
        });
        let base = self.base().or(lowest.min()).unwrap_or(regions[0].origin);
        let filling = |&region: &Region| {
            let next = if extent(&region).contains(&base.into()) { base } else { region.origin };
            Filling { region, next: next.into(), highest: 0, last: None }
        };
        let pin = |(index, item): (usize, &Item<'_>)| {
            let range = self.pinned(base, item).filter(|_| item.size != 0)?;
            Some(Pin { highest: range.end, range, item: index })
        };
        let mut pins: Vec<_> = items.iter().enumerate().filter_map(pin).collect();
        pins.sort_by_key(|pin| pin.range.start);
        (1..pins.len()).for_each(|at| pins[at].highest = pins[at].highest.max(pins[at - 1].highest));

        let mut placer = Placer { layout: self, items, space, fillings: regions.iter().map(filling).collect(), pins };
        let starts = (0..items.len()).map(|index| placer.place(index, base, &regions)).collect::<Result<Vec<_>>>()?;
        placer.check_regions()?;
        placer.check_overlaps(&starts)?;
        Ok((base, starts.into_iter().map(|[run, load]| Home { run: run as u64, load: load as u64 }).collect()))
    }

    /// The item's load addresses, if the layout file gives it an offset.
    fn pinned(&self, base: u64, item: &Item<'_>) -> Option<Range<u128>> {
        let start = u128::from(base) + u128::from(self.rule(item.name).offset?.value);
        Some(start..start + u128::from(item.size))
    }

    /// The size of a flat image.
    pub fn flat_size<'a>(&self, base: u64, loaded: impl Iterator<Item = (&'a [u8], Range<u64>)>) -> Result<u64> {
        let mut end = base;
        for (name, range) in loaded {
            if let Some(Stated { line, .. }) = self.base.filter(|_| range.start < base) {
                let (name, start) = (text(name), range.start);
                let problem = problem!("{name} lies at {start:#x}, below the base", "give it a load-region");
                return Err(self.error(line, problem));
            }
            end = end.max(range.end);
        }
        self.padded(end - base)
    }
}

fn extent(region: &Region) -> Range<u128> {
    region.origin.into()..u128::from(region.origin) + u128::from(region.length)
}

fn fitting(regions: &[Region], item: &Item<'_>) -> Option<usize> {
    regions.iter().position(|region| region.access.contains(item.access))
}

impl Placer<'_> {
    /// Where the item runs, and where it is loaded.
    fn place(&mut self, index: usize, base: u64, regions: &[Region]) -> Result<[u128; 2]> {
        let (item, layout) = (&self.items[index], self.layout);
        let Rule { order, run, load, offset } = layout.rule(item.name);
        let (name, load) = (text(item.name), load.filter(|_| item.has_bytes).map(|it| it.value));
        let pin = layout.pinned(base, item);
        let holding = || {
            let start = pin.as_ref().filter(|_| load.is_none())?.start;
            regions.iter().position(|region| extent(region).contains(&start))
        };
        let run = run.map(|it| it.value).or_else(holding).or_else(|| fitting(regions, item));
        let run = run.or((item.size == 0).then_some(0)).ok_or_else(|| {
            let needs = if item.access.contains(Access::RUN) { "executable" } else { "readable" };
            let needs =
                if item.access.contains(Access::WRITE) { format!("{needs} and writable") } else { needs.into() };
            let problem = problem!("no region is {needs}, as {name} needs", "add one, or a run-region for it");
            Error::input(&layout.file, problem)
        })?;
        let load = load.unwrap_or(run);
        let start = match pin.zip(offset) {
            None => self.take(load, index),
            Some((pin, Stated { line, .. })) => {
                let (filling, align) = (&mut self.fillings[load], item.align.bytes());
                if pin.start < filling.region.origin.into() {
                    return Err(layout.error(line, problem!("this puts {name} below its region", "raise the offset")));
                } else if load == run && pin.start % u128::from(align) != 0 {
                    let problem = problem!("{name} has to lie at a multiple of {align}", "move it to one");
                    return Err(layout.error(line, problem));
                }
                filling.highest = filling.highest.max(pin.end);
                filling.next = filling.next.max(if order.is_some() { pin.end } else { 0 });
                pin.start
            }
        };
        Ok([if load == run { start } else { self.take(run, index) }, start])
    }

    /// Gives an item the region's next free address. It skips past a pinned item in its way, unless it starts below
    /// that item and also precedes it in order: `check_overlaps` then reports the clash.
    fn take(&mut self, region: usize, index: usize) -> u128 {
        let (item, filling) = (&self.items[index], &mut self.fillings[region]);
        if item.size == 0 {
            filling.next = filling.next.next_multiple_of(item.align.bytes().into());
            return filling.next;
        }
        let last = filling.last.replace((item.access, item.has_bytes));
        let differs = last.is_some_and(|(access, has_bytes)| access != item.access || (item.has_bytes && !has_bytes));
        let align = u128::from((if differs { item.align.max(self.space.page) } else { item.align }).bytes());
        let mut start = filling.next.next_multiple_of(align);
        for Pin { range, item: pinned, .. } in &self.pins[self.pins.partition_point(|pin| pin.highest <= start)..] {
            if range.start >= start + u128::from(item.size) {
                break;
            } else if start < range.end && (range.start <= start || *pinned < index) {
                start = range.end.next_multiple_of(align);
            }
        }
        filling.next = start + u128::from(item.size);
        filling.highest = filling.highest.max(filling.next);
        start
    }

    fn check_regions(&self) -> Result<()> {
        let overflow = |(name, Filling { region, highest, .. }): (&String, &Filling)| {
            let over = highest.checked_sub(extent(region).end).filter(|&over| over != 0)?;
            let problem = problem!("the region {name} overflows by {over} bytes", "enlarge it, or move a section out");
            Some(self.layout.error(region.line, problem))
        };
        let mut errors = self.layout.regions.keys().zip(&self.fillings).filter_map(overflow).peekable();
        if let Some(first) = errors.next() {
            return Err(match (&first, errors.peek()) {
                (Error::Input { file, message, .. }, Some(_)) => {
                    Error::input(file, errors.fold(Problem::from(message), Problem::and))
                }
                _ => first,
            });
        }
        if self.fillings.iter().any(|filling| filling.highest > self.space.end.into()) {
            let problem = problem!("the image passes the target's last address", "place it lower");
            return Err(Error::input(&self.layout.file, problem));
        }
        Ok(())
    }

    fn check_overlaps(&self, starts: &[[u128; 2]]) -> Result<()> {
        let spans = starts.iter().zip(0..).flat_map(|(starts, index)| starts.map(|start| (start, index)));
        let mut spans: Vec<(_, usize)> = spans.filter(|&(_, index): &(_, usize)| self.items[index].size != 0).collect();
        spans.sort_unstable();
        spans.dedup();
        let overlap = spans.windows(2).find(|pair| pair[0].0 + u128::from(self.items[pair[0].1].size) > pair[1].0);
        let Some(&[(_, low), (address, high)]) = overlap else { return Ok(()) };
        let [low, high] = [low, high].map(|index| self.items[index].name);
        let problem =
            Problem::new(format!("{} overlaps {} at {address:#x}", text(high), text(low)), "move one of them");
        Err(match self.layout.rule(high).offset.or(self.layout.rule(low).offset) {
            Some(offset) => self.layout.error(offset.line, problem),
            None => Error::input(&self.layout.file, problem),
        })
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    fn placed(layout: &str, items: &[(&'static str, u64)]) -> Result<Vec<u64>, String> {
        let item = |&(name, size): &(&'static str, u64)| Item {
            name: name.as_bytes(),
            size,
            align: Align::BYTE,
            access: Access::READ,
            has_bytes: true,
        };
        let (items, space) =
            (items.iter().map(item).collect::<Vec<_>>(), Space { usual_base: 0, end: !0, page: Align::BYTE });
        let placed = LayoutFile::parse(layout.as_bytes(), "board", true).and_then(|file| file.place(&items, &space));
        placed.map(|(_, homes)| homes.iter().map(|home| home.run).collect()).map_err(|error| error.to_string())
    }

    #[test]
    fn sections_flow_around_one_at_an_offset() {
        assert_eq!(placed("offset = b,0", &[("a", 9), ("b", 4)]), Ok(vec![4, 0]));
        assert_eq!(placed("offset = b,20", &[("a", 9), ("b", 4), ("c", 5), ("d", 7)]), Ok(vec![0, 20, 9, 24]));
        assert_eq!(placed("section = a\noffset = a,20", &[("a", 9), ("b", 4)]), Ok(vec![20, 29]));
        assert_eq!(
            placed("offset = b,5", &[("a", 9), ("b", 4)]),
            Err("board:1: b overlaps a at 0x5; move one of them".into())
        );
    }

    #[test]
    fn whatever_a_layout_says_sections_stay_apart() {
        let numbers = ["0", "7", "16", "100", "0xffffffffffffffff", "0xfffffffffffffff0"];
        let mut seed = 1u64;
        let mut pick = move |words: &[&'static str]| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            words[(seed >> 33) as usize % words.len()]
        };
        let mut accepted = 0;
        for _ in 0..2000 {
            let mut layout =
                String::from("region = p,{},{},r\nregion = q,{},{},r\nrun-region = a,q\nload-region = b,q\n");
            layout += pick(&["", "base = {}\n"]);
            layout += pick(&["", "offset = a,{}", "offset = b,{}\noffset = c,{}"]);
            while layout.contains("{}") {
                layout = layout.replacen("{}", pick(&numbers), 1);
            }
            if let Ok(mut starts) = placed(&layout, &[("a", 8), ("b", 8), ("c", 8)]) {
                starts.sort_unstable();
                assert!(starts.windows(2).all(|pair| pair[1] - pair[0] >= 8), "{layout}");
                accepted += 1;
            }
        }
        assert!(accepted > 10);
    }
}
