//! What each key does.

use super::table::{Order, Table};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub const HELP: &str = "q quit  Enter open  Esc back  / filter  s sort  w weight  p pause  S save";

/// What a key asks of the screen, beyond a change to the table.
#[derive(PartialEq, Eq)]
pub enum Request {
    Quit,
    TogglePause,
    Save,
}

#[derive(Default)]
pub struct Keys {
    /// Letters go into the filter.
    pub is_typing: bool,
}

impl Keys {
    /// `page` is how many rows the screen has room for.
    pub fn press(&mut self, key: KeyEvent, table: &mut Table, page: usize) -> Option<Request> {
        match key.code {
            KeyCode::Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return (letter == 'c').then_some(Request::Quit);
            }
            KeyCode::Char(letter) if self.is_typing => table.filter.push(letter),
            KeyCode::Backspace if self.is_typing => _ = table.filter.pop(),
            KeyCode::Enter if self.is_typing => self.is_typing = false,
            KeyCode::Esc if self.is_typing => {
                self.is_typing = false;
                table.filter.clear();
            }
            KeyCode::Char('q') => return Some(Request::Quit),
            KeyCode::Char('p' | ' ') => return Some(Request::TogglePause),
            KeyCode::Char('S') => return Some(Request::Save),
            KeyCode::Char('/') => self.is_typing = true,
            KeyCode::Char('w') => table.next_metric(),
            KeyCode::Char('s') => {
                table.order = match table.order {
                    Order::Own => Order::Total,
                    Order::Total => Order::Name,
                    Order::Name => Order::Own,
                };
            }
            KeyCode::Enter | KeyCode::Right => table.open(),
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace => table.back(),
            KeyCode::Up | KeyCode::Char('k') => table.cursor = table.cursor.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => table.cursor += 1,
            KeyCode::PageUp => table.cursor = table.cursor.saturating_sub(page),
            KeyCode::PageDown => table.cursor += page,
            KeyCode::Home => table.cursor = 0,
            KeyCode::End => table.cursor = table.len(),
            _ => {}
        }
        None
    }
}
