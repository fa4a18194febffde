//! Counter-example generation on sets that are small enough to work out by hand.

use super::neighbours::{find_distinct_rows, rank_neighbours, refine_neighbours};
use super::*;
use crate::error::Error;

const PLANE: Shape = Shape {
    dist: 2.0,
    curv: 0.0,
};

fn use_two_threads(cancellation: &CancellationToken) -> Workers<'_> {
    Workers {
        threads: 2,
        cancellation,
    }
}

fn make_table<T>(values: &[T], width: usize) -> Table<'_, T> {
    Table::new(values, width).unwrap()
}

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(
        found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-6),
        "{found:?}"
    );
}

/// Point 0 lies below the boundary points 1 and 2, whose normals point down. Point 3 is level with them.
fn make_flat_top() -> Fitted<'static, f64> {
    Fitted {
        points: make_table(&[0.0, -4.0, 3.0, 0.0, -6.0, 0.0, 9.0, 0.0], 2),
        normals: make_table(&[0.0, 0.0, 0.0, -1.0, 0.0, -1.0, 0.0, 0.0], 2),
        nearest: make_table(&[1, 2, 2, NO_NEIGHBOUR, 1, NO_NEIGHBOUR, 1, 2], 2),
        test: BoundaryTest::Centre,
    }
}

#[test]
fn only_the_ends_of_a_line_are_boundary_points() {
    let points = make_table(&[0.0f32, 1.0, 2.0, 3.0], 1);
    let neighbours = make_table(&[1, 2, 0, 2, 1, 3, 2, 1], 2);
    let cancellation = CancellationToken::default();
    let (ends, normals) = find_boundary_points(
        points,
        neighbours,
        2,
        BoundaryTest::Centre,
        use_two_threads(&cancellation),
    )
    .unwrap();
    assert_eq!(ends, [true, false, false, true]);
    assert_eq!(normals, [1.0, 0.0, 0.0, -1.0]);
    let nearest = select_nearest_boundary_points(neighbours, &ends, 1, &cancellation);
    assert_eq!(nearest.unwrap(), [NO_NEIGHBOUR, 0, 3, NO_NEIGHBOUR]);
}

#[test]
fn the_svm_finds_a_boundary_point_that_the_centre_test_misses() {
    let mut offsets = vec![vec![0.0, 1.0], vec![10.0, 1.0], vec![-1.0, 0.1]];
    assert_eq!(run_centre_test(&offsets), None);
    assert_close(&find_separating_direction(&offsets).unwrap(), &[0.0, 1.0]);
    offsets.push(vec![0.0, -1.0]);
    assert_eq!(find_separating_direction(&offsets), None);
}

#[test]
fn projection_ends_dist_beyond_the_tangent_plane_and_curv_pulls_it_back() {
    assert_close(&make_flat_top().project(0, 1, PLANE).unwrap(), &[4.5, 2.0]);
    let bent = Shape { curv: 0.6, ..PLANE };
    assert_close(&make_flat_top().project(0, 1, bent).unwrap(), &[3.6, 0.8]);
}

#[test]
fn tangent_pairs_fall_back_on_the_normal() {
    let (generated, failed) = make_flat_top()
        .generate(
            &[3],
            PLANE,
            None,
            use_two_threads(&CancellationToken::default()),
        )
        .unwrap();
    assert_close(&generated, &[3.0, 2.0]);
    assert_eq!(failed, 0);
}

#[test]
fn a_failed_outer_check_moves_on_to_the_next_boundary_point() {
    // The first try, (4.5, 2), has points 2 and 3 on opposite sides. The second has both on its right.
    let mut search = |_: Table<f64>| Ok(vec![2, 3]);
    let (generated, failed) = make_flat_top()
        .generate(
            &[0],
            PLANE,
            Some(&mut search),
            use_two_threads(&CancellationToken::default()),
        )
        .unwrap();
    assert_close(&generated, &[-9.0, 2.0]);
    assert_eq!(failed, 1);
}

#[test]
fn ranking_leaves_out_the_query_and_gives_ties_to_the_lower_index() {
    let points = make_table(&[0.0, 1.0, -1.0, 5.0], 1);
    let shortlist = make_table(&[3, 2, 2, 0, -1, 1], 6);
    let found = rank_neighbours(
        points,
        make_table(&[0.0], 1),
        shortlist,
        4,
        use_two_threads(&CancellationToken::default()),
    );
    assert_eq!(found.unwrap(), [1, 2, 3, NO_NEIGHBOUR]);
}

#[test]
fn refining_finds_a_neighbour_through_another() {
    let points = make_table(&[0.0, 1.0, 3.0], 1);
    let found = refine_neighbours(
        points,
        &[0, 1, 2],
        make_table(&[2, 0, 1], 1),
        use_two_threads(&CancellationToken::default()),
    );
    assert_eq!(found.unwrap(), [1, 0, 1]);
}

#[test]
fn copies_and_signed_zeros_are_one_point() {
    let points = make_table(&[0.0, 1.0, -0.0, 1.0, 2.0], 1);
    assert_eq!(
        find_distinct_rows(points, &CancellationToken::default()).unwrap(),
        [0, 1, 4]
    );
}

#[test]
fn invalid_indices_and_cancellation_are_errors() {
    let (points, cancellation) = (make_table(&[0.0, 1.0], 1), CancellationToken::default());
    let outside = refine_neighbours(
        points,
        &[0, 1],
        make_table(&[1, 2], 1),
        use_two_threads(&cancellation),
    );
    std::assert_matches!(outside, Err(Error::Invalid(_)));
    assert!(
        make_flat_top()
            .generate(
                &[4],
                PLANE,
                None,
                use_two_threads(&CancellationToken::default())
            )
            .is_err()
    );
    cancellation.cancel();
    let stopped = refine_neighbours(
        points,
        &[0, 1],
        make_table(&[1, 0], 1),
        use_two_threads(&cancellation),
    );
    assert_eq!(stopped, Err(Error::Interrupted));
}
