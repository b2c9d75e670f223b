#ifdef __cplusplus
extern "C" {
#endif

/* Points every site of the program at one switch, and sets that. */
void mock_switch(int is_on);

#ifdef __cplusplus
}
#endif
