//! Answers each line of its input: a function's name and two arguments, separated by tabs.

use std::io::{stdin, BufRead};
use std::panic::catch_unwind;

fn answer(line: &str) -> f64 {
    let fields: Vec<&str> = line.split('\t').collect();
    let (a, b) = (fields[1], fields[2]);
    let numbers = |text: &str| text.chars().map(u32::from).collect::<Vec<u32>>();
    match fields[0] {
        "jaro" => strsim::jaro(a, b),
        "jaro_winkler" => strsim::jaro_winkler(a, b),
        "generic_jaro" => strsim::generic_jaro(&numbers(a), &numbers(b)),
        "generic_jaro_winkler" => strsim::generic_jaro_winkler(&numbers(a), &numbers(b)),
        "hamming" => strsim::hamming(a, b).unwrap() as f64,
        "levenshtein" => strsim::levenshtein(a, b) as f64,
        "osa_distance" => strsim::osa_distance(a, b) as f64,
        "damerau_levenshtein" => strsim::damerau_levenshtein(a, b) as f64,
        "sorensen_dice" => strsim::sorensen_dice(a, b),
        other => panic!("no function {}", other),
    }
}

fn main() {
    let mut answers = Vec::new();
    for line in stdin().lock().lines().map(Result::unwrap) {
        answers.push(match catch_unwind(|| answer(&line)) {
            Ok(value) if value.is_finite() => format!("{:e}", value),
            Ok(value) => format!("\"{}\"", value),
            Err(_) => "\"panicked\"".to_string(),
        });
    }
    println!("\nanswers: [{}]", answers.join(","));
}
