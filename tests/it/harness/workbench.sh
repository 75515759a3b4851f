# shellcheck shell=bash
# Functions for making sample files inside the agent image.
set -euo pipefail

ff() { ffmpeg -loglevel error -y "$@"; }

# pdf PAGE...: a page is a line of text, or the name of a JPEG made by `picture`.
# $height is the pages' in points, and $stamp is typed over each JPEG.
pdf() {
    local number=2 kids=() page height=${height:-100}
    echo '%PDF-1.4'
    for page; do
        kids+=("$((number += 3)) 0 R")
        echo "$number 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 600 $height]/Contents $((number + 1)) 0 R"
        echo "/Resources <</XObject <</I $((number + 2)) 0 R>>"
        echo '/Font <</F <</Type/Font/Subtype/Type1/BaseFont/Helvetica>> >> >> >> endobj'
        if [[ $page == *.jpg ]]; then
            stream $((number + 1)) '' <<<"q 600 0 0 $height 0 0 cm /I Do Q BT /F 9 Tf 20 9 Td (${stamp:-}) Tj ET"
            stream $((number + 2)) "/Subtype/Image/Width 1200/Height $((height * 2))/BitsPerComponent 8
                /ColorSpace/DeviceRGB/Filter/DCTDecode" <"$page"
        else
            stream $((number + 1)) '' <<<"BT /F 18 Tf 20 45 Td ($page) Tj ET"
        fi
    done
    echo '1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj'
    echo "2 0 obj <</Type/Pages/Kids[${kids[*]}]/Count $#>> endobj"
    echo "trailer <</Root 1 0 R${trailer:-}>>"
}

stream() {
    cat >/tmp/stream
    echo "$1 0 obj <<$2/Length $(wc -c </tmp/stream)>> stream"
    cat /tmp/stream
    printf '\nendstream endobj\n'
}

# picture STEM TEXT: makes STEM.jpg, which shows the text.
picture() { pdf "$2" | pdftoppm -q -jpeg -r 144 -singlefile - "$1"; }

# speech FILE TEXT
speech() {
    piper --model /models/voice.onnx --output_file /tmp/speech.wav <<<"$2" 2>/dev/null
    if [[ $1 == *.ogg ]]; then
        ff -i /tmp/speech.wav -c:a libopus "$1"
    else
        ff -i /tmp/speech.wav "$1"
    fi
}

# film FILE SOUND: a test pattern that lasts as long as the sound.
film() { ff -f lavfi -i testsrc=size=320x240:rate=25 -i "$2" -shortest -c:v mpeg4 "$1"; }
