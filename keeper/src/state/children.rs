//! A znode's children: a copy-on-write B-tree, ordered by name.
//!
//! A clone shares all pages but the root, and a change copies only the shared pages on its way. Pages are freed when
//! they are empty and never merged: that keeps removal simple, and a sparse page still gives back its spare room.

use std::sync::Arc;

use super::tree::Znode;

/// Small enough that copying a shared page is cheap, large enough that a million children take four levels.
const PAGE_LEN_MAX: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Children {
    root: Page,
    len: usize,
}

#[derive(Clone)]
enum Page {
    Leaf(Vec<Arc<Znode>>),
    /// Each page comes with the least name that may be in it. The first one's is not looked at.
    Branch(Vec<Link>),
}

type Link = (Arc<str>, Arc<Page>);

impl Default for Page {
    fn default() -> Self {
        Page::Leaf(Vec::new())
    }
}

fn search(nodes: &[Arc<Znode>], name: &str) -> Result<usize, usize> {
    nodes.binary_search_by(|node| (*node.name).cmp(name))
}

fn route(links: &[Link], name: &str) -> usize {
    links[1..].partition_point(|(least, _)| **least <= *name)
}

/// Inserts, and returns the upper part of a page that was full.
fn insert_at<T>(items: &mut Vec<T>, at: usize, item: T) -> Option<Vec<T>> {
    if items.len() < PAGE_LEN_MAX {
        items.insert(at, item);
        return None;
    }
    // Sequential names always land at the end, and so leave full pages behind.
    if at == items.len() {
        return Some(vec![item]);
    }
    let mut upper = items.split_off(PAGE_LEN_MAX / 2);
    match at.checked_sub(items.len()) {
        Some(at) => upper.insert(at, item),
        None => items.insert(at, item),
    }
    Some(upper)
}

fn remove_at<T>(items: &mut Vec<T>, at: usize) -> T {
    let item = items.remove(at);
    if items.len() * 4 < items.capacity() {
        items.shrink_to(items.len() * 2);
    }
    item
}

impl Page {
    /// `Err` if the name is taken. `Ok(Some(_))` is a new page to the right of this one.
    fn insert(&mut self, node: Arc<Znode>) -> Result<Option<Link>, ()> {
        Ok(match self {
            Page::Leaf(nodes) => {
                let at = search(nodes, &node.name).err().ok_or(())?;
                insert_at(nodes, at, node).map(|upper| (Arc::from(&*upper[0].name), Arc::new(Page::Leaf(upper))))
            }
            Page::Branch(links) => {
                let at = route(links, &node.name);
                let split = Arc::make_mut(&mut links[at].1).insert(node)?;
                let upper = split.and_then(|link| insert_at(links, at + 1, link));
                upper.map(|upper| (upper[0].0.clone(), Arc::new(Page::Branch(upper))))
            }
        })
    }

    fn remove(&mut self, name: &str) -> Option<Arc<Znode>> {
        match self {
            Page::Leaf(nodes) => search(nodes, name).ok().map(|at| remove_at(nodes, at)),
            Page::Branch(links) => {
                let at = route(links, name);
                let node = Arc::make_mut(&mut links[at].1).remove(name)?;
                if links[at].1.is_empty() {
                    remove_at(links, at);
                }
                Some(node)
            }
        }
    }

    fn is_empty(&self) -> bool {
        match self {
            Page::Leaf(nodes) => nodes.is_empty(),
            Page::Branch(links) => links.is_empty(),
        }
    }
}

impl Children {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Znode>> {
        let mut page = &self.root;
        loop {
            match page {
                Page::Leaf(nodes) => return search(nodes, name).ok().map(|at| &nodes[at]),
                Page::Branch(links) => page = &links[route(links, name)].1,
            }
        }
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Znode> {
        let mut page = &mut self.root;
        loop {
            match page {
                Page::Leaf(nodes) => return search(nodes, name).ok().map(|at| Arc::make_mut(&mut nodes[at])),
                Page::Branch(links) => {
                    let at = route(links, name);
                    page = Arc::make_mut(&mut links[at].1);
                }
            }
        }
    }

    /// Returns false, and changes nothing, if the name is taken.
    pub fn insert(&mut self, node: Arc<Znode>) -> bool {
        let Ok(split) = self.root.insert(node) else { return false };
        if let Some(upper) = split {
            let lower = Arc::new(std::mem::take(&mut self.root));
            self.root = Page::Branch(vec![("".into(), lower), upper]);
        }
        self.len += 1;
        true
    }

    pub fn remove(&mut self, name: &str) -> Option<Arc<Znode>> {
        let node = self.root.remove(name)?;
        self.len -= 1;
        while let Page::Branch(links) = &mut self.root
            && links.len() == 1
        {
            self.root = Arc::unwrap_or_clone(links.remove(0).1);
        }
        Some(node)
    }

    /// The children in order, from the first whose name is `least` or greater.
    pub fn iter_from(&self, least: &str) -> Iter<'_> {
        let mut iter = Iter::default();
        iter.descend(&self.root, least);
        iter
    }

    pub fn iter(&self) -> Iter<'_> {
        self.iter_from("")
    }
}

#[derive(Default)]
pub(crate) struct Iter<'a> {
    branches: Vec<std::slice::Iter<'a, Link>>,
    leaf: std::slice::Iter<'a, Arc<Znode>>,
}

impl<'a> Iter<'a> {
    fn descend(&mut self, mut page: &'a Page, least: &str) {
        loop {
            match page {
                Page::Leaf(nodes) => {
                    self.leaf = nodes[search(nodes, least).unwrap_or_else(|at| at)..].iter();
                    return;
                }
                Page::Branch(links) => {
                    let at = route(links, least);
                    self.branches.push(links[at + 1..].iter());
                    page = &links[at].1;
                }
            }
        }
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = &'a Arc<Znode>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(node) = self.leaf.next() {
                return Some(node);
            }
            match self.branches.last_mut()?.next() {
                Some((_, page)) => self.descend(page, ""),
                None => drop(self.branches.pop()),
            }
        }
    }
}
