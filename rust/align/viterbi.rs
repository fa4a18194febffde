//! The best path through a graph (Viterbi, 1967).

use super::EmissionScores;
use super::graph::{Graph, Label};
use crate::cancellation::CancellationToken;
use crate::error::Result;

/// The label of each tick of `emissions` on the best path, which ends at the graph's end or, with `is_open_ended`, anywhere.
pub fn find_best_path(
    graph: &Graph,
    emissions: &EmissionScores,
    is_open_ended: bool,
    cancellation: &CancellationToken,
) -> Result<Vec<Label>> {
    let (nodes, ticks) = (&graph.nodes, emissions.count_ticks());
    let size = nodes.len();
    let states: Vec<_> = (nodes.iter().enumerate())
        .filter_map(|(index, node)| {
            Some((index, emissions.get_column(node.label?), &node.from[..]))
        })
        .collect();
    let junctions: Vec<_> = (1..size).filter(|&i| nodes[i].label.is_none()).collect();

    // Row t holds, for each node, which of its arcs the best path of t ticks came by.
    let mut backpointers = vec![0u8; (ticks + 1) * size];
    let mut scores = vec![f32::NEG_INFINITY; size];
    let mut previous = scores.clone();
    scores[0] = 0.0;
    for (tick, choices) in backpointers.chunks_exact_mut(size).enumerate() {
        if tick > 0 {
            cancellation.check()?;
            std::mem::swap(&mut scores, &mut previous);
            scores[0] = f32::NEG_INFINITY;
            let row = emissions.get_row(tick - 1);
            for &(index, column, from) in &states {
                let (choice, score) = select_best_arc(from, &previous);
                (choices[index], scores[index]) = (choice, score + row[column]);
            }
        }
        for &index in &junctions {
            (choices[index], scores[index]) = select_best_arc(&nodes[index].from, &scores);
        }
    }

    let mut node = size - 1;
    if is_open_ended {
        node = (0..size).fold(node, |a, b| if scores[b] > scores[a] { b } else { a });
    }
    let mut path = Vec::with_capacity(ticks);
    while path.len() < ticks {
        let choice = backpointers[(ticks - path.len()) * size + node];
        path.extend(nodes[node].label);
        node = nodes[node].from[usize::from(choice)].0;
    }
    path.reverse();
    Ok(path)
}

fn select_best_arc(from: &[(usize, f32)], scores: &[f32]) -> (u8, f32) {
    let mut best = (0, f32::NEG_INFINITY);
    for (choice, &(node, cost)) in from.iter().enumerate() {
        let score = scores[node] - cost;
        if score > best.1 {
            best = (choice as u8, score);
        }
    }
    best
}
