/* One event with every kind of field at its extremes, and one with awkward strings. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tracewright.h>

enum state { IDLE = -1, BUSY = 5 };

int main(void)
{
    static const int16_t shorts[] = {-32768, 0, 32767};
    static const double doubles[] = {0.5, -2};
    char *huge = memset(calloc(1, 3000001), 'x', 3000000);
    TW_EVENT_AT(NOTICE, all, kinds, TW_I8(i8, -128), TW_I16(i16, -32768), TW_I32(i32, INT32_MIN),
                TW_I64(i64, INT64_MIN), TW_U8(u8, 255), TW_U16(u16, 65535), TW_U32(u32, UINT32_MAX),
                TW_U64(u64, UINT64_MAX), TW_X32(hex, 0xbeef), TW_F32(f32, 0.25f), TW_F64(f64, -1.5),
                TW_BOOL(yes, 7), TW_PTR(ptr, (void *)0x1000), TW_STR(str, "é"),
                TW_STRN(strn, "abcdef", 3), TW_BYTES(bytes, "\x00\xff", 2),
                TW_ARRAY(shorts, I16, shorts, 3), TW_ARRAY(doubles, F64, doubles, 2),
                TW_ENUM(state, IDLE, IDLE, BUSY), TW_ENUM(other, 9, IDLE, BUSY));
    TW_EVENT(all, awkward, TW_STR(null, (char *)0), TW_STR(empty, ""), TW_STR(huge, huge),
             TW_STR(invalid, "a\xff\"\n\x1b[2J"), TW_BYTES(many, huge, 3000000), TW_F64(nan, NAN));
    TW_EVENT(all, after, TW_I32(n, 1));
    return 0;
}
