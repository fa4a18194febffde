//! Back-off n-gram language models, read from the ARPA format.
//!
//! P(w | h) is the listed probability of `h w` if there is one, and otherwise the back-off weight
//! of h times P(w | h without its first word).

use std::f32::consts::LN_10;

use rustc_hash::FxHashMap;

use crate::cancellation::CancellationToken;
use crate::error::{Error, Result};
use crate::require;

/// A language model state: the longest suffix of the preceding words that is a context in the model.
pub type History = u32;

const EMPTY: History = 0;
/// Input limit: speech models rarely exceed order 5.
const MAX_ORDER: usize = 9;
/// ARPA's way of writing log10 of zero.
const LOG10_ZERO: f32 = -99.0;

#[derive(Clone, Copy, Default)]
struct Gram {
    /// None for one that is known only as the beginning of a longer one.
    log_probability: Option<f32>,
    back_off: f32,
    /// Its longest proper suffix that is in the model.
    back_off_history: History,
    /// Whether it changes the probability of any next word.
    is_context: bool,
}

/// A language model. Words are numbered in the order of its 1-grams, and logs are natural.
pub struct Ngrams {
    /// The vocabulary. A word loop has no spellings.
    pub words: Vec<String>,
    size: usize,
    grams: Vec<Gram>,
    extension: FxHashMap<(History, u32), History>,
    begin: Option<u32>,
    end: Option<u32>,
}

impl Ngrams {
    /// The model in which each of `size` words is equally likely, whatever came before.
    pub fn build_word_loop(size: usize) -> Self {
        let mut model = Self::create_empty();
        model.size = size;
        for word in 0..size as u32 {
            let gram = model.add_ngram(EMPTY, word);
            model.grams[gram as usize].log_probability = Some(-(size as f32).ln());
        }
        model
    }

    /// Reads the text of an ARPA file. Anything before its `\data\` line is a comment.
    pub fn parse(text: &str, cancellation: &CancellationToken) -> Result<Self> {
        let mut lines = (1..).zip(text.lines().map(str::trim));
        require!(
            lines.any(|(_, line)| line == "\\data\\"),
            "it has no \\data\\ line, so it is not in the ARPA format"
        );
        let mut reader = Reader {
            model: Self::create_empty(),
            word_indices: FxHashMap::default(),
            declared: [0; MAX_ORDER + 1],
            found: [0; MAX_ORDER + 1],
            order: 0,
        };
        for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
            cancellation.check()?;
            if line == "\\end\\" {
                return reader.build_model(cancellation);
            }
            reader
                .read_line(line)
                .map_err(|cause| Error::Invalid(format!("line {number}: {cause}")))?;
        }
        Err(Error::Invalid(
            "it has no \\end\\ line, so it was cut short".into(),
        ))
    }

    /// The number of words.
    pub fn count_words(&self) -> usize {
        self.size
    }

    /// The history at the start of a sentence.
    pub fn get_start_history(&self) -> History {
        self.begin
            .map_or(EMPTY, |word| self.score_word(EMPTY, word).1)
    }

    /// The log probability that the sentence ends here.
    pub fn score_sentence_end(&self, history: History) -> f32 {
        self.end
            .map_or(0.0, |word| self.score_word(history, word).0)
    }

    /// The log probability of a word with no history.
    pub fn score_unigram(&self, word: u32) -> f32 {
        self.score_word(EMPTY, word).0
    }

    /// The log probability of `word` after `history`, and the history that follows.
    pub fn score_word(&self, mut history: History, word: u32) -> (f32, History) {
        let (mut backed_off, mut found, mut following) = (0.0, None, None);
        loop {
            if let Some(&extension) = self.extension.get(&(history, word)) {
                let gram = self.grams[extension as usize];
                found = found.or(gram
                    .log_probability
                    .map(|log_probability| log_probability + backed_off));
                following = following.or(gram.is_context.then_some(extension));
            }
            if history == EMPTY || (found.is_some() && following.is_some()) {
                return (
                    found.unwrap_or(LOG10_ZERO * LN_10),
                    following.unwrap_or(EMPTY),
                );
            }
            backed_off += self.grams[history as usize].back_off;
            history = self.grams[history as usize].back_off_history;
        }
    }

    fn create_empty() -> Self {
        Self {
            words: Vec::new(),
            size: 0,
            grams: vec![Gram::default()],
            extension: FxHashMap::default(),
            begin: None,
            end: None,
        }
    }

    fn add_ngram(&mut self, history: History, word: u32) -> History {
        self.grams[history as usize].is_context = true;
        *self.extension.entry((history, word)).or_insert_with(|| {
            self.grams.push(Gram::default());
            self.grams.len() as History - 1
        })
    }
}

struct Reader<'a> {
    model: Ngrams,
    word_indices: FxHashMap<&'a str, u32>,
    declared: [usize; MAX_ORDER + 1],
    found: [usize; MAX_ORDER + 1],
    /// The section being read, or 0 in the header.
    order: usize,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: &'a str) -> std::result::Result<(), String> {
        let order_of = |text: &str| match text.trim().parse() {
            Ok(order @ 1..=MAX_ORDER) => Ok(order),
            _ => Err(format!("the order must be from 1 to {MAX_ORDER}")),
        };
        if let Some(order) = line
            .strip_prefix('\\')
            .and_then(|rest| rest.strip_suffix("-grams:"))
        {
            self.order = order_of(order)?;
        } else if self.order == 0 {
            let expected = "expected a count such as 'ngram 1=100'";
            let count = line
                .strip_prefix("ngram")
                .and_then(|rest| rest.split_once('='));
            let (order, count) = count.ok_or(expected)?;
            self.declared[order_of(order)?] = count.trim().parse().or(Err(expected))?;
        } else {
            self.read_gram(line)?;
        }
        Ok(())
    }

    fn read_gram(&mut self, line: &'a str) -> std::result::Result<(), String> {
        let order = self.order;
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        if !(order + 1..=order + 2).contains(&fields.len()) {
            return Err(format!(
                "expected a log probability, {order} word(s) and perhaps a back-off weight"
            ));
        }
        let number = |field: &str| match field.parse::<f32>() {
            Ok(value) if value <= -LOG10_ZERO => Ok(value.max(LOG10_ZERO) * LN_10),
            _ => Err(format!("'{field:.40}' is not a log probability")),
        };
        if order == 1 && !self.word_indices.contains_key(fields[1]) {
            self.word_indices
                .insert(fields[1], self.word_indices.len() as u32);
            self.model.words.push(fields[1].into());
        }
        let mut gram = EMPTY;
        for word in &fields[1..=order] {
            let known = self.word_indices.get(word);
            let word = known.ok_or_else(|| format!("'{word:.40}' is not among the 1-grams"))?;
            gram = self.model.add_ngram(gram, *word);
        }
        let gram = &mut self.model.grams[gram as usize];
        gram.log_probability = Some(number(fields[0])?.min(0.0));
        if let Some(field) = fields.get(order + 1) {
            let back_off = number(field)?;
            // Some tools write a weight for the longest n-grams too, which nothing backs off from.
            if self.declared[order + 1..].iter().any(|&count| count > 0) {
                gram.back_off = back_off;
                gram.is_context |= back_off != 0.0;
            }
        }
        self.found[order] += 1;
        Ok(())
    }

    fn build_model(self, cancellation: &CancellationToken) -> Result<Ngrams> {
        for (order, (declared, found)) in self.declared.iter().zip(self.found).enumerate() {
            require!(
                *declared == found,
                "its header promises {declared} {order}-grams, but it has {found}"
            );
        }
        let mut model = self.model;
        require!(!model.words.is_empty(), "it has no words");
        let marker = |name| {
            model
                .words
                .iter()
                .position(|word| word.eq_ignore_ascii_case(name))
        };
        model.begin = marker("<s>").map(|word| word as u32);
        model.end = marker("</s>").map(|word| word as u32);
        model.size = model.words.len();

        let mut prefix_and_word = vec![(EMPTY, 0); model.grams.len()];
        for (&key, &gram) in &model.extension {
            prefix_and_word[gram as usize] = key;
        }
        for gram in 1..model.grams.len() {
            cancellation.check()?;
            let (mut words, mut rest) = (Vec::new(), gram as History);
            while rest != EMPTY {
                words.push(prefix_and_word[rest as usize].1);
                rest = prefix_and_word[rest as usize].0;
            }
            let find = |length: usize| {
                let mut suffix = words[..length].iter().rev();
                suffix.try_fold(EMPTY, |index, &word| {
                    model.extension.get(&(index, word)).copied()
                })
            };
            model.grams[gram].back_off_history =
                (1..words.len()).rev().find_map(find).unwrap_or(EMPTY);
        }
        Ok(model)
    }
}
