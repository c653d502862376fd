/// Rows with their columns lined up. A column that is empty in every row takes no room.
pub fn table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    const WIDEST_COLUMN: usize = 200;
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..N {
        let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST_COLUMN);
        for (line, row) in lines.iter_mut().zip(rows).filter(|_| width > 0) {
            *line += &format!("{:width$}   ", row[column]);
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}
