# shellcheck shell=sh
# Packages: ffmpeg

run() {
    gate
    ffmpeg -nostdin -v error -f lavfi -i testsrc=duration=1 -f lavfi -i sine=duration=1 \
        -c:v libx264 -threads 2 -c:a aac -fflags +bitexact film.mkv
    ffprobe -v error -count_frames -show_entries stream=nb_read_frames film.mkv
}
