import dask
import dask.array as da
import numpy as np

BANDS = 12


def band_peaks(traces, band):
    spectrum = np.fft.rfft(traces, axis=1)
    spectrum *= np.exp(-(((np.arange(spectrum.shape[1]) - 80 * band) / 400) ** 2))
    return np.abs(np.fft.irfft(spectrum, axis=1)).max(axis=1)


def main():
    dask.config.set(scheduler="threads", num_workers=2)
    traces = da.random.default_rng(0).standard_normal((4_096, 4_096), chunks=(256, 4_096)).persist()
    peaks = []
    for band in range(BANDS):
        filtered = traces.map_blocks(band_peaks, band, drop_axis=1, meta=np.empty(0))
        peaks.append(float(filtered.mean().compute()))
    print(f"strongest band {np.argmax(peaks)}, mean peak {np.mean(peaks):.4f}")


if __name__ == "__main__":
    main()
