use super::Global;
#[derive(clap::Args)]
pub struct Arguments {}
pub fn report(_: &Global, _: &Arguments) -> crate::error::Result<()> {
    Ok(())
}
