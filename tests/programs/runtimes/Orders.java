/** Spends its time in `hash`, under callers that are called often enough to be compiled too. */
public class Orders {
    static long sink;

    static void hash() {
        long value = sink;
        for (int i = 0; i < 5_000; i++) {
            value = value * 6364136223846793005L + (value >>> 7) + 1;
        }
        sink = value;
    }

    static void checkout() {
        hash();
        sink++;
    }

    static void serve() {
        checkout();
        sink++;
    }

    public static void main(String[] arguments) {
        long start = System.nanoTime();
        while (System.nanoTime() - start < 1_500_000_000L) {
            serve();
        }
    }
}
