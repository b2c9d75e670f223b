# shellcheck shell=sh
# Packages: perl

run() {
    exec perl -w -Mstrict -Mthreads -MDigest::SHA=sha1_hex -e '
        open my $ready, ">", $ENV{READY} or die;
        my @nothing = <STDIN>;
        my $hash = sub { my $text = shift; $text = sha1_hex($text) for 1 .. 50000; $text };
        print $_->join, "\n" for map { threads->create($hash, $_) } 1 .. 3;
        eval { local $SIG{ALRM} = sub { die "alarm\n" }; kill ALRM => $$; sleep 100 };
        print $@, `seq 3 | tac`;
        system("wc", "-c", $^X) == 0 or die;'
}
