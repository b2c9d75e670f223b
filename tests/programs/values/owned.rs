use std::hint::black_box;

pub enum Shape {
    Dot,
    Circle(u32),
    Box { wide: i16, high: i16 },
}

pub struct Order {
    pub id: u64,
    pub name: String,
    pub lines: Vec<i32>,
    pub pair: (u8, i64),
    pub boxed: Box<(i32, i32)>,
    pub shapes: [Shape; 3],
    pub some: Option<char>,
    pub none: Option<Box<u8>>,
}

pub static mut LIMIT: i32 = -5;

#[inline(never)]
fn pause(count: i64) {
    black_box(count);
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn take(count: i32, order: &Order, text: &str, numbers: &[u16]) -> i64 {
    let count = i64::from(count) * 2;
    pause(count); // @take
    black_box((order, text, numbers, &raw mut LIMIT));
    count
}

fn main() {
    let order = Order {
        id: 9,
        name: "tea".into(),
        lines: vec![1, -2, 3, 4, 5, 6],
        pair: (1, -2),
        boxed: Box::new((3, 4)),
        shapes: [Shape::Dot, Shape::Circle(8), Shape::Box { wide: -1, high: 2 }],
        some: Some('a'),
        none: None,
    };
    black_box(take(black_box(-7), &order, black_box("words"), black_box(&[10, 20])));
}
