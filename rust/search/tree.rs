//! The lexicon as a tree, in which words that begin alike share their first phones.

use super::ngrams::Ngrams;
use crate::error::Result;
use crate::require;

/// The node between words.
pub const ROOT: u32 = 0;

/// One phone of one or more words.
#[derive(Default)]
pub struct Node {
    pub phone: usize,
    pub children: Vec<u32>,
    /// The words that end with this phone.
    pub words: Vec<u32>,
    /// The best unigram log probability of any word from here on. A hypothesis pays it in
    /// advance, so that one inside a word can be compared with one that has just paid for a word.
    pub lookahead: f32,
}

/// Builds the tree of pronunciations, each with the number of its word in `model`.
pub fn build_prefix_tree(lexicon: &[(u32, Vec<usize>)], model: &Ngrams) -> Result<Vec<Node>> {
    require!(!lexicon.is_empty(), "the lexicon has no words");
    let mut nodes = vec![Node::default()];
    for (word, phones) in lexicon {
        require!(
            (*word as usize) < model.count_words(),
            "there is no word {word}"
        );
        require!(!phones.is_empty(), "word {word} has no phones");
        let (mut index, unigram) = (ROOT as usize, model.score_unigram(*word));
        for &phone in phones {
            let mut children = nodes[index].children.iter().map(|&child| child as usize);
            let known = children.find(|&child| nodes[child].phone == phone);
            index = known.unwrap_or_else(|| {
                let child = nodes.len();
                nodes[index].children.push(child as u32);
                nodes.push(Node {
                    phone,
                    lookahead: unigram,
                    ..Node::default()
                });
                child
            });
            nodes[index].lookahead = nodes[index].lookahead.max(unigram);
        }
        nodes[index].words.push(*word);
    }
    Ok(nodes)
}
