//! Images, recordings and videos.

use serde_json::json;

use super::Desk;
use crate::harness::whisper_model;

#[tokio::test]
async fn an_image_is_read_staged_and_shown_to_a_model_with_vision() {
    let desk = Desk::start(json!({})).await;
    desk.make(
        "picture sign 'No parking on Sundays'
        ff -i sign.jpg sign.png
        ff -i sign.jpg sign.bmp
        echo 'Convert WEBP to PNG.' >todo.txt
        head -c 200 sign.png >cut.png",
    )
    .await;
    // Models take no BMP, so that is sent as a JPEG.
    for (name, sent_as) in [("sign.png", "image/png"), ("sign.bmp", "image/jpeg")] {
        let seen = desk.attach(name).await;
        seen.says(&format!("- artifacts/in/{name}"))
            .says("No parking on Sundays");
        assert!(seen.has_staged(name));
        assert!(matches!(&seen.images[..], [url] if url.starts_with(&format!("data:{sent_as}"))));
    }
    let cut = desk.attach("cut.png").await;
    cut.is_refused("cut.png", "it is corrupt");
    assert!(cut.images.is_empty());
    assert!(desk.attach("todo.txt").await.images.is_empty());
}

#[tokio::test]
async fn recordings_and_videos_are_transcribed_once_a_model_is_set() {
    let desk = Desk::start(json!({"extractors": {"audio": {"language": "en"}}})).await;
    desk.make("speech talk.mp3 'The meeting is on Friday.'; film talk.mp4 talk.mp3")
        .await;
    let cause = "not available: no model is set in `extractors.audio.model_path`";
    desk.attach("talk.mp3").await.is_refused("talk.mp3", cause);
    let silent = desk.attach("talk.mp4").await;
    silent.says("it has no transcript").says("mpeg4, 320x240");

    desk.set(json!({"voice": {"stt": {"model": whisper_model()}}}))
        .await;
    let recording = desk.attach("talk.mp3").await;
    recording.says("> [00:00:00] ").says("Friday");
    let video = desk.attach("talk.mp4").await;
    video.says("Length: ").says("Transcript:").says("Friday");
    assert_eq!(video.images.len(), 4);
    assert!(recording.has_staged("talk.mp3") && video.has_staged("talk.mp4"));

    let frames = async || {
        let list = ["artifact", "list", "-p", "p", "--class", "intermediate"];
        let listed = desk.appliance.ctl_json(&list).await;
        listed["items"].as_array().unwrap().len()
    };
    assert_eq!(frames().await, 4);
    let forget = ["memory", "forget", "-p", "p", video.document()];
    desk.appliance.ctl(&forget).await.success();
    assert_eq!(frames().await, 0);

    desk.make("ff -i talk.mp3 talk.flac").await;
    let wrong = desk.appliance.work().join("talk.mp3");
    desk.set(json!({"extractors": {"audio": {"model_path": wrong}}}))
        .await;
    let seen = desk.attach("talk.flac").await;
    seen.is_refused("talk.flac", "the model must be a ggml file");
}

#[tokio::test]
async fn playlists_and_other_containers_are_refused_whatever_they_are_called() {
    let desk = Desk::start(json!({"voice": {"stt": {"model": whisper_model()}}})).await;
    desk.make(
        r#"printf '#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\npart.ts\n#EXT-X-ENDLIST\n' >live.m3u8
        cp live.m3u8 song.mp3
        printf "ffconcat version 1.0\nfile 'part.ts'\n" >joined.mp4
        echo '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"></MPD>' >dash.webm
        ff -f lavfi -i sine=duration=1 -f wv tone.wav"#,
    )
    .await;
    for name in ["live.m3u8", "song.mp3", "joined.mp4", "dash.webm"] {
        desk.attach(name).await.is_refused(name, "playlist");
    }
    let seen = desk.attach("tone.wav").await;
    seen.is_refused("tone.wav", "Format not on whitelist");
}
