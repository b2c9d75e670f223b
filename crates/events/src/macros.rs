//! The public macros.

/// Emits the event `provider:name`, with up to 32 fields.
///
/// A value is any [`Field`](crate::Field). It is borrowed, and evaluated only while the event is
/// on. A lone name stands for `name = name`. The level is one of `EMERG`, `ALERT`, `CRIT`,
/// `ERROR`, `WARNING`, `NOTICE`, `INFO` (the default) and `DEBUG`.
///
/// ```
/// # use tracewright_events::event;
/// let (id, name) = (7, String::from("tea"));
/// event!(shop::order, id, item = name, price = 2.5);
/// event!(level: WARNING, shop::sold_out);
/// ```
///
/// ```compile_fail,E0599
/// tracewright_events::event!(level: LOUD, shop::order);
/// ```
#[macro_export]
macro_rules! event {
    (level: $level:ident, $provider:ident :: $name:ident $(, $($fields:tt)*)?) => {
        $crate::__tracepoint!("event", event, (), $level, $provider, $name, $($($fields)*)?)
    };
    ($provider:ident :: $($rest:tt)*) => {
        $crate::event!(level: INFO, $provider :: $($rest)*)
    };
}

/// Begins a span, which ends when the returned [`Span`](crate::Span) is dropped.
///
/// It takes what [`event!`] takes.
///
/// ```
/// let _span = tracewright_events::span!(shop::checkout, cart = 7);
/// ```
#[macro_export]
macro_rules! span {
    (level: $level:ident, $provider:ident :: $name:ident $(, $($fields:tt)*)?) => {
        $crate::__tracepoint!(
            "span", span, $crate::Span::none(), $level, $provider, $name, $($($fields)*)?
        )
    };
    ($provider:ident :: $($rest:tt)*) => {
        $crate::span!(level: INFO, $provider :: $($rest)*)
    };
}

/// Makes a fieldless enum a [`Field`](crate::Field), which is shown by its variant's name.
///
/// ```
/// enum State { Idle, Running }
/// tracewright_events::enum_field!(State { Idle, Running });
///
/// tracewright_events::event!(shop::changed, to = State::Running);
/// ```
#[macro_export]
macro_rules! enum_field {
    ($enum:ty { $($variant:ident),+ $(,)? }) => {
        // SAFETY: an enum's value is a plain number.
        unsafe impl $crate::Field for $enum {
            const TYPE: $crate::__private::Type = $crate::__private::Type::enumeration(&[
                $((::core::stringify!($variant), Self::$variant as i64)),+
            ]);

            #[inline(always)]
            fn value(&self, _: &mut $crate::__private::Scratch) -> $crate::__private::Value {
                $({
                    struct __Variant;
                    impl $crate::__private::Enumerator for __Variant {
                        const TYPE: $crate::__private::Type = <$enum as $crate::Field>::TYPE;
                        const LABEL: &'static str = ::core::stringify!($variant);
                        const VALUE: i64 = <$enum>::$variant as i64;
                    }
                    $crate::__private::declare_enumerator::<__Variant>();
                })+
                $crate::__private::Value::scalar(match self {
                    $(Self::$variant => Self::$variant as i64 as u64),+
                })
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __tracepoint {
    (
        $kind:literal, $fire:ident, $off:expr, $level:ident, $provider:ident, $name:ident,
        $($field:ident $(= $value:expr)?),* $(,)?
    ) => {{
        // The types of the fields are inferred from the branch below.
        let tracepoint = {
            struct Names;
            impl $crate::__private::Names for Names {
                const KIND: &'static str = $kind;
                const LEVEL: $crate::__private::Level = $crate::__private::Level::$level;
                const PROVIDER: &'static str = ::core::stringify!($provider);
                const EVENT: &'static str = ::core::stringify!($name);
                const FIELDS: &'static [&'static str] = &[$(::core::stringify!($field)),*];
            }
            $crate::__private::Tracepoint::<Names, _>::find()
        };
        if tracepoint.is_on() {
            tracepoint.$fire($crate::__values!($($field $(= $value)?,)*))
        } else {
            $off
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __values {
    () => { () };
    ($field:ident, $($rest:tt)*) => { (&$field, $crate::__values!($($rest)*)) };
    ($field:ident = $value:expr, $($rest:tt)*) => { (&$value, $crate::__values!($($rest)*)) };
}
