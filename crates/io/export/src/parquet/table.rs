//! One Parquet file, written a row at a time.

use bytes::Bytes;
use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::ColumnPath;
use std::fs::File;
use std::sync::Arc;

/// A row group ends when about this many bytes wait in memory.
const GROUP_SIZE: usize = 64 << 20;

/// A column's type. Every column may hold nulls.
#[derive(Clone, Copy)]
pub enum Kind {
    Integer,
    /// Microseconds since 1970, which is the finest that Spark reads.
    Timestamp,
    Boolean,
    Text,
    TextList,
    TextMap,
}

/// A column's name and type.
pub type Column = (&'static str, Kind);

/// One value of a row. `Integer` also serves for timestamps and booleans.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Integer(Option<u64>),
    Text(Option<&'a str>),
    List(Option<&'a [&'a str]>),
    Map(&'a [(&'a str, Option<String>)]),
}

/// The values of one of the file's own columns, of which a map has two.
struct Leaf {
    kind: Kind,
    numbers: Vec<i64>,
    text: Vec<u8>,
    text_ends: Vec<usize>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl Leaf {
    fn new(kind: Kind) -> Self {
        Self {
            kind,
            numbers: Vec::new(),
            text: Vec::new(),
            text_ends: Vec::new(),
            definitions: Vec::new(),
            repetitions: Vec::new(),
        }
    }

    /// `definition` is how many of its optional and repeated levels are there, short of its value.
    fn put_text(&mut self, text: Option<&str>, definition: i16, is_repeated: bool) -> usize {
        if let Some(text) = text {
            self.text.extend(text.as_bytes());
            self.text_ends.push(self.text.len());
        }
        self.definitions.push(definition + i16::from(text.is_some()));
        self.repetitions.push(is_repeated.into());
        text.map_or(0, str::len) + size_of::<usize>()
    }

    fn put_all<'a>(
        &mut self,
        items: impl ExactSizeIterator<Item = Option<&'a str>>,
        definition: i16,
    ) -> usize {
        if items.len() == 0 {
            return self.put_text(None, 1, false);
        }
        items.enumerate().map(|(index, item)| self.put_text(item, definition, index > 0)).sum()
    }

    fn write(&mut self, column: &mut SerializedColumnWriter) -> Result<usize> {
        let leaf = std::mem::replace(self, Self::new(self.kind));
        let definitions = Some(&leaf.definitions[..]);
        match leaf.kind {
            Kind::Integer | Kind::Timestamp => {
                column.typed::<Int64Type>().write_batch(&leaf.numbers, definitions, None)
            }
            Kind::Boolean => {
                let values: Vec<_> = leaf.numbers.iter().map(|&number| number != 0).collect();
                column.typed::<BoolType>().write_batch(&values, definitions, None)
            }
            Kind::Text | Kind::TextList | Kind::TextMap => leaf.write_texts(column),
        }
    }

    /// The library takes each text as an object of its own. So few at a time stay in the CPU's cache.
    fn write_texts(self, column: &mut SerializedColumnWriter) -> Result<usize> {
        const BATCH: usize = 4096;
        let column = column.typed::<ByteArrayType>();
        let has_value = column.get_descriptor().max_def_level();
        let text = Bytes::from(self.text);
        let mut start = 0;
        let next = |&end: &usize| text.slice(std::mem::replace(&mut start, end)..end).into();
        let mut texts = self.text_ends.iter().map(next);
        let mut first = 0;
        while first < self.definitions.len() {
            // A batch has to end with a row.
            let starts_row = |&at: &usize| self.repetitions[at] == 0;
            let end = (first + BATCH..self.definitions.len()).find(starts_row);
            let levels = first..end.unwrap_or(self.definitions.len());
            let definitions = &self.definitions[levels.clone()];
            let count = definitions.iter().filter(|&&level| level == has_value).count();
            let values: Vec<ByteArray> = texts.by_ref().take(count).collect();
            let repetitions = &self.repetitions[levels.clone()];
            let repetitions = (!matches!(self.kind, Kind::Text)).then_some(repetitions);
            column.write_batch(&values, Some(definitions), repetitions)?;
            first = levels.end;
        }
        Ok(self.text_ends.len())
    }
}

fn declaration(&(name, kind): &Column) -> String {
    match kind {
        Kind::Integer => format!("optional int64 {name};"),
        Kind::Timestamp => format!("optional int64 {name} (TIMESTAMP(MICROS,true));"),
        Kind::Boolean => format!("optional boolean {name};"),
        Kind::Text => format!("optional binary {name} (STRING);"),
        Kind::TextList => format!(
            "optional group {name} (LIST) {{ repeated group list {{ required binary element (STRING); }} }}"
        ),
        Kind::TextMap => format!(
            "optional group {name} (MAP) {{ repeated group key_value {{ \
             required binary key (STRING); optional binary value (STRING); }} }}"
        ),
    }
}

/// A file that is being written.
pub struct Table {
    writer: SerializedFileWriter<File>,
    leaves: Vec<Leaf>,
    waiting_bytes: usize,
}

impl Table {
    pub fn new(columns: &[Column], file: File) -> Result<Self> {
        let declarations: String = columns.iter().map(declaration).collect();
        let schema = Arc::new(parse_message_type(&format!("message row {{ {declarations} }}"))?);
        let properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        // The least and the greatest of all lists' items tell a query nothing, and are slow to find.
        let lists = columns.iter().filter(|(_, kind)| matches!(kind, Kind::TextList));
        let properties = lists.fold(properties, |properties, &(name, _)| {
            let path = ColumnPath::new([name, "list", "element"].map(String::from).into());
            properties.set_column_statistics_enabled(path, EnabledStatistics::None)
        });
        let leaves = columns.iter().flat_map(|&(_, kind)| {
            std::iter::repeat_n(kind, if matches!(kind, Kind::TextMap) { 2 } else { 1 })
        });
        let writer = SerializedFileWriter::new(file, schema, Arc::new(properties.build()))?;
        Ok(Self { writer, leaves: leaves.map(Leaf::new).collect(), waiting_bytes: 0 })
    }

    pub fn add_row<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        let mut leaves = self.leaves.iter_mut();
        let mut next = || leaves.next().expect("a row has a cell for each column");
        for cell in cells {
            let leaf = next();
            self.waiting_bytes += match cell {
                Cell::Integer(number) => {
                    leaf.numbers.extend(number.map(|it| it.try_into().unwrap_or(i64::MAX)));
                    leaf.definitions.push(number.is_some().into());
                    size_of::<i64>()
                }
                Cell::Text(text) => leaf.put_text(text, 0, false),
                Cell::List(None) => leaf.put_text(None, 0, false),
                Cell::List(Some(items)) => leaf.put_all(items.iter().copied().map(Some), 1),
                Cell::Map(pairs) => {
                    leaf.put_all(pairs.iter().map(|(key, _)| Some(*key)), 1)
                        + next().put_all(pairs.iter().map(|(_, value)| value.as_deref()), 2)
                }
            };
        }
        if self.waiting_bytes >= GROUP_SIZE { self.end_group() } else { Ok(()) }
    }

    fn end_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for leaf in &mut self.leaves {
            let mut column = group.next_column()?.expect("the schema has a column for each leaf");
            leaf.write(&mut column)?;
            column.close()?;
        }
        self.waiting_bytes = 0;
        group.close().map(drop)
    }

    /// Writes the rows that still wait, and the file's footer.
    pub fn finish(mut self) -> Result<()> {
        if self.waiting_bytes > 0 {
            self.end_group()?;
        }
        self.writer.close().map(drop)
    }
}
